"""The daemon takes audio from `sources/`, decodes it in `streams/`, and publishes it from `events/`."""
