"""The cases of interfaces.py. Each takes the inputs of one size, and returns a `Cost`."""
