"""The daemon: its configuration, threads and events."""
