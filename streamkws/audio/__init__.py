"""Brings audio in, from files and raw samples, and buffers it between capture and decoding."""
