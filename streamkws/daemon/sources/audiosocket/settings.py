"""The `audiosocket` source."""

from dataclasses import dataclass

from streamkws.daemon.sources import keys, tcp
from streamkws.daemon.sources.audiosocket.call import Call
from streamkws.daemon.sources.audiosocket.frames import HANG_UP

KEYS = tcp.KEYS
REQUIRED = ()


@dataclass(frozen=True)
class AudioSocket:
    name: str
    server: tcp.TcpSettings

    @property
    def takes(self) -> str:
        return self.server.port_name

    def prepare(self) -> tcp.TcpServer:
        self.server.listening.warn_if_open(self.name)
        return tcp.TcpServer(self.name, self.server, Call, hang_up=HANG_UP)


def parse(name: str, fields: keys.Fields) -> AudioSocket:
    return AudioSocket(name, tcp.parse(fields, default_port=9092))
