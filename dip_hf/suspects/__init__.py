"""Suspects: requests in, answers out."""
