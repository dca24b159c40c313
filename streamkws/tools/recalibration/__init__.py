"""Fits a finished model's confidence to the user's own audio."""
