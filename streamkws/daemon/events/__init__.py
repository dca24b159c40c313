"""Makes events of what the streams find, publishes them, and keeps them for replay."""
