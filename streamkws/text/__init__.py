"""Turns typed text into pronunciations."""
