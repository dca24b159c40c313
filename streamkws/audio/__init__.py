"""Audio in: files, raw samples, and the buffer between capture and decoding."""
