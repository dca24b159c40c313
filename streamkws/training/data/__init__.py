"""Prepares the speech that the recipe learns from: its corpus, transcripts, labels and augmentation."""
