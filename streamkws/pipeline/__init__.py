"""From acoustic scores to detections: the search for candidates, their scoring, and command mode."""
