"""This package trains a model folder, beginning at `recipe.py`. Spotting imports none of it."""
