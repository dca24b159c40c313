"""Trains the three networks: the teacher, the embedded one and the verifier. Only this folder needs torch."""
