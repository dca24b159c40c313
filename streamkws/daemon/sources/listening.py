"""Reads where a network source listens and to whom, and binds its socket."""

import contextlib
import ipaddress
import logging
import socket
from dataclasses import dataclass, field

from streamkws.daemon.sources.source import Sender
from streamkws.errors import InputError
from streamkws.settings import values

log = logging.getLogger(__name__)

KEYS = ("listen", "allow", "idle_s")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class ListenSettings:
    """A network source's address, the senders that it allows, and how long they may be idle."""

    host: Address
    port: int
    allow: tuple[Network, ...]  # empty: anyone who can reach it
    idle_s: float
    origin: str = field(compare=False)  # for messages; an entry that only moved is the same source

    def __str__(self) -> str:
        return show((str(self.host), self.port))

    def allows(self, host: str) -> bool:
        return not self.allow or any(_unmapped(host) in network for network in self.allow)

    def bind(self, kind: socket.SocketKind) -> socket.socket:
        with contextlib.ExitStack() as stack:
            try:
                family = socket.AF_INET if self.host.version == 4 else socket.AF_INET6
                bound = stack.enter_context(socket.socket(family, kind))
                if kind == socket.SOCK_STREAM:  # with UDP it would let a second daemon take the packets
                    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                bound.bind((str(self.host), self.port))
                if kind == socket.SOCK_STREAM:
                    bound.listen(socket.SOMAXCONN)
            except OSError as error:
                raise InputError(
                    f'{self.origin}: cannot listen on {self}: {error.strerror}; change "listen", '
                    "or stop what is using the port"
                ) from error
            stack.pop_all()
        bound.setblocking(False)
        return bound

    def warn_if_open(self, name: str) -> None:
        if not self.allow and not self.host.is_loopback:
            log.warning('%s: anyone who can reach %s may send audio; list the senders in "allow"', name, self)


def parse(fields: values.Fields, default_port: int, default_idle_s: float) -> ListenSettings:
    listen, allow = fields.get("listen"), fields.get("allow")
    host, port = listen.parse(_host_and_port) if listen else _host_and_port(str(default_port))
    senders = allow.one_or_more() if allow else []
    return ListenSettings(
        host,
        port,
        tuple(sender.parse(_network) for sender in senders),
        values.number_or(fields, "idle_s", default_idle_s, 0.1, 86400),
        (listen or fields["name"]).origin,
    )


def show(address: Sender) -> str:
    host = _unmapped(address[0])
    return f"{host}:{address[1]}" if host.version == 4 else f"[{host}]:{address[1]}"


def _unmapped(host: str) -> Address:
    """Parses an address. A socket on [::] names its IPv4 peers ::ffff:a.b.c.d, which is undone."""
    address = ipaddress.ip_address(host)
    return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address


def _host_and_port(text: str) -> tuple[Address, int]:
    host, _, port = text.rpartition(":")
    with contextlib.suppress(ValueError):
        if port.isdigit() and 0 < int(port) < 65536:
            if host.startswith("[") and host.endswith("]"):
                return ipaddress.IPv6Address(host[1:-1]), int(port)
            return ipaddress.IPv4Address("127.0.0.1" if host in ("", "localhost") else host), int(port)
    raise InputError(f'must be a port, or like "127.0.0.1:9092" or "[::1]:9092", not "{text}"')


def _network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text)
    except ValueError as error:
        raise InputError(f'must be like 192.0.2.7 or 192.0.2.0/24, not "{text}"') from error
