"""The recipe of the Mandarin model."""
