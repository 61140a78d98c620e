"""One reader for each file format. Each keeps the bytes that it does not edit."""
