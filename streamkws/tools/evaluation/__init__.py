"""How well a spotter does on the user's own recordings."""
