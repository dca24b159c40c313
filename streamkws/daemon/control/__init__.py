"""Lets an operator watch and change a running daemon."""
