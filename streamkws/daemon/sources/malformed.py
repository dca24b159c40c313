"""How a parser says that its input is bad."""


class Malformed(Exception):
    """Its message is a fixed phrase that quotes no input: it becomes a log line and a metric's label."""
