"""Sends control commands to a daemon."""

import json
from os import PathLike
from pathlib import Path

import zmq

from streamkws.client.sockets import Json, connected, read_key_pair, read_public_key
from streamkws.errors import InputError
from streamkws.settings.locations import find_control, ipc_path, is_within_reach

CONNECT_TIMEOUT_S = 5.0


class Controller:
    """Asks a daemon to do things. Without an endpoint it finds this user's, or else the system's.

    A daemon with keys needs `key`, the client's .key_secret file, and `server_key`, the daemon's .key file.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        key: str | PathLike[str] | None = None,
        server_key: str | PathLike[str] | None = None,
        timeout_s: float = 120.0,
    ) -> None:
        self.endpoint, self._timeout_s = endpoint or find_control(), timeout_s
        self._curve: dict[str, bytes] = {}
        if key and server_key:
            self._curve["curve_publickey"], self._curve["curve_secretkey"] = read_key_pair(Path(key))
            self._curve["curve_serverkey"] = read_public_key(Path(server_key))
        elif key or server_key:
            raise InputError("give both the client's secret key and the daemon's public key")

    def ask(self, command: str, **arguments: object) -> Json:
        """Returns the answer, or raises InputError for a refusal or none. Any thread may call it."""
        if not is_within_reach(self.endpoint):
            raise InputError(
                f"no daemon of this user is at {self.endpoint}; start it, ask as the user who runs it, "
                "or name another configuration or endpoint"
            )
        # With `immediate`, sending waits for a connection, which tells an absent daemon from a busy one.
        with connected(zmq.REQ, self.endpoint, immediate=True, **self._curve) as socket:
            if not socket.poll(round(1000 * min(CONNECT_TIMEOUT_S, self._timeout_s)), zmq.POLLOUT):
                raise InputError(f"no daemon answers at {self.endpoint}: {self._likely_causes()}")
            socket.send_json({"command": command, **arguments}, zmq.NOBLOCK)
            if not socket.poll(round(1000 * self._timeout_s)):
                raise InputError(f"the daemon at {self.endpoint} did not answer in {self._timeout_s:g} s")
            answer: Json = json.loads(socket.recv())
        if not answer.pop("ok"):
            raise InputError(answer["error"])
        return answer

    def feedback(self, event: Json, *, right: bool) -> Json:
        """Says whether the keyword of a detection, a near miss or a rejection was really spoken."""
        return self.ask("feedback", seq=event["seq"], run=event["run"], right=right)

    def _likely_causes(self) -> str:
        """Guesses why nothing answers, since ZeroMQ does not tell a client why it was not let in."""
        causes = "it has stopped, or that is not its control endpoint"
        if self._curve:
            return f"{causes}, or it does not accept these keys"
        return causes if ipc_path(self.endpoint) else f"{causes}, or it wants keys"
