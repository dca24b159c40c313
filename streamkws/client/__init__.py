"""Talks to a daemon from Python. It loads no model, and neither numpy nor numba."""

from streamkws.client.controller import Controller
from streamkws.client.subscriber import Subscriber

__all__ = ["Controller", "Subscriber"]
