"""Learning a keyword from a few recordings of it."""
