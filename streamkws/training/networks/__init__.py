"""Trains the teacher, the embedded network and the verifier. No module outside this folder imports torch."""
