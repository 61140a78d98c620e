"""Texts and images: how they are decoded, stored and embedded."""
