"""Trains a model's confidence weights and calibration, by running the spotter over held-out speech."""
