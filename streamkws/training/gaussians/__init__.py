"""Trains the papers' acoustic model, a Gaussian mixture for each state, from a flat start."""
