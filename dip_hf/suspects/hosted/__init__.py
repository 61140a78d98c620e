"""The HTTP APIs that models are served through."""
