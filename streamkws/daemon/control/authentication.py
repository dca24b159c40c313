"""Decides who may control the daemon over TCP."""

from collections.abc import Callable, Collection

import zmq
from zmq.auth.thread import ThreadAuthenticator

from streamkws.daemon.control.requests import Responder
from streamkws.daemon.resources import Resources


class CurveAuthenticator:
    """Admits only clients with a listed key. CURVE alone would admit any that knows the daemon's key."""

    def __init__(self, resources: Resources, allowed_keys: Callable[[], Collection[bytes]]) -> None:
        self._allowed_keys = allowed_keys
        authenticator = ThreadAuthenticator(resources.context)
        authenticator.start()
        resources.callback(authenticator.stop)
        authenticator.configure_curve_callback(credentials_provider=self)

    def guard(self, responder: Responder, key_pair: tuple[bytes, bytes]) -> None:
        """Makes the responder's socket ask for keys. Call it before the socket binds."""
        responder.socket.curve_publickey, responder.socket.curve_secretkey = key_pair
        responder.socket.curve_server = True
        responder.admits = self._admits

    def callback(self, _domain: str, key: bytes) -> bool:
        """Tells ZeroMQ's authenticator whether a new connection's key is listed."""
        return key in self._allowed_keys()

    def _admits(self, request: zmq.Frame) -> bool:
        """Checks the key of each request, since a connection can outlive its key's place on the list."""
        return str(request["User-Id"]).encode() in self._allowed_keys()
