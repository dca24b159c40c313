"""What can be said of a keyword before it is ever spoken."""
