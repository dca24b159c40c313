"""The recipes that build a model folder. Spotting imports none of them."""
