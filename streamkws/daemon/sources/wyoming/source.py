"""Reads the settings of a `wyoming` source, and starts its server."""

import functools
from dataclasses import dataclass

from streamkws.daemon.sources import tcp
from streamkws.daemon.sources.source import Capture
from streamkws.daemon.sources.wyoming.session import WyomingSession
from streamkws.settings import values

KEYS = (*tcp.KEYS, "discovery", "languages")
REQUIRED = ()

TICK_S = 0.02  # shorter than for calls: a late detection eats the start of the command that follows


@dataclass(frozen=True)
class WyomingSource(tcp.TcpSource):
    """The settings of a `wyoming` source."""

    discovery: bool
    languages: tuple[str, ...]

    def prepare(self) -> Capture:
        self.server.listening.warn_if_open(self.name)
        server = tcp.TcpServer(self, functools.partial(WyomingSession, languages=self.languages), TICK_S)
        if not self.discovery:
            return server
        from streamkws.daemon.sources.wyoming.discovery import AnnouncedCapture  # needs the extra

        return AnnouncedCapture(server, self.name, self.server.listening)


def parse(name: str, fields: values.Fields) -> WyomingSource:
    if discovery := values.flag(fields, "discovery"):
        values.need_extra(fields["discovery"], "zeroconf", "discovery", '"discovery"')
    languages = fields["languages"].texts() if "languages" in fields else ("en",)
    return WyomingSource(name, tcp.parse(fields, default_port=10400), discovery, languages)
