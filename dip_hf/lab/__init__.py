"""The robustness lab: watermarks against attacks, judged by one valid test."""
