"""Carries each live stream from its source to a decoding thread, and runs the threads on that way."""
