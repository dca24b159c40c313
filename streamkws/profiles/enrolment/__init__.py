"""Teaches a profile a keyword from a few recordings of it."""
