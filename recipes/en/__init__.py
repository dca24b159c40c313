"""The recipe of the English model."""
