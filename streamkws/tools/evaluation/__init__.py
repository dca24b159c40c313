"""Measures how well a spotter does on the user's own recordings, for `streamkws evaluate`."""
