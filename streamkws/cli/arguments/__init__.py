"""Declares every command's options. Nothing slow is imported here, so that `--help` is instant."""
