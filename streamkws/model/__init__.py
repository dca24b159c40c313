"""Model folders: what they hold, and how it is stored and shared."""
