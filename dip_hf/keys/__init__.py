"""The key and its parts, as they are saved."""
