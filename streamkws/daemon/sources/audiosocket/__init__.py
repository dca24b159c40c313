"""Asterisk's AudioSocket: one TCP connection a call."""
