"""The `wyoming` source speaks the wake-word protocol of Home Assistant."""
