"""Reads what users write down: keyword lists, YAML values, and the settings of a spotter."""
