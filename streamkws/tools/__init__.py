"""These tools choose keywords, and measure and tune a model: `check`, `evaluate` and `calibrate`."""
