"""Judges a keyword before it is ever spoken, for `streamkws check`."""
