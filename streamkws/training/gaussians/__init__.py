"""Trains the papers' acoustic model from a flat start. It needs no torch."""
