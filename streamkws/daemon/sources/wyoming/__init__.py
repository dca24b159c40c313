"""The Wyoming wake-word protocol, which Home Assistant speaks."""
