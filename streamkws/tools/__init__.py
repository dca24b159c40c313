"""What users run to choose keywords and to measure and tune a model: check, evaluate and calibrate."""
