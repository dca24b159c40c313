"""Announces a Wyoming server by multicast DNS, so that Home Assistant offers to add it."""

import contextlib
import ipaddress
import logging
import re
import socket
import threading

import ifaddr
import zeroconf

from streamkws.daemon.sources.listening import ListenSettings
from streamkws.daemon.sources.source import Capture, Sink

log = logging.getLogger(__name__)

SERVICE_TYPE = "_wyoming._tcp.local."
MDNS_GROUP = "224.0.0.251", 5353
RECHECK_S = 10.0  # the network may come up after the daemon, and DHCP may move it
_GOODBYE_S = 0.15  # time for the first of the goodbyes; the others follow if the process lives on


class AnnouncedCapture:
    """A capture that is announced while it runs. Registering takes seconds, so it has a thread."""

    def __init__(self, capture: Capture, name: str, listening: ListenSettings) -> None:
        self._capture, self._name, self._listening = capture, name, listening

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        announcer = threading.Thread(target=self._announce, args=(stopping,), name="discovery", daemon=True)
        announcer.start()
        self._capture.run(sink, stopping)
        announcer.join(_GOODBYE_S)

    def close(self) -> None:
        self._capture.close()

    def _announce(self, stopping: threading.Event) -> None:
        reported = None
        while not stopping.is_set():
            try:
                self._announce_until_moved(stopping)
                reported = None
            except (OSError, RuntimeError, zeroconf.Error) as error:
                if reported != (problem := str(error) or type(error).__name__):
                    log.warning("%s: cannot announce itself, and will keep trying: %s", self._name, problem)
                reported = problem
                stopping.wait(RECHECK_S)

    def _announce_until_moved(self, stopping: threading.Event) -> None:
        addresses = self._addresses()
        if not addresses:
            raise OSError("this machine has no network address")
        # Home Assistant derives its identifier from this name, so it must survive a restart.
        host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])[:40]
        instance = f"streamkws-{host}-{self._listening.port}"
        service = zeroconf.ServiceInfo(
            SERVICE_TYPE,
            f"{instance}.{SERVICE_TYPE}",
            port=self._listening.port,
            parsed_addresses=addresses,
            server=f"{instance}.local.",
        )
        with contextlib.closing(zeroconf.Zeroconf(interfaces=addresses)) as responder:
            responder.register_service(service)
            log.info("%s: announced as %s on %s", self._name, instance, ", ".join(addresses))
            while not stopping.wait(RECHECK_S) and self._addresses() == addresses:
                pass

    def _addresses(self) -> list[str]:
        """Returns the addresses where it listens, so a server on loopback is announced there alone."""
        if not self._listening.host.is_unspecified:
            return [str(self._listening.host)]
        # Home Assistant tries only one of the addresses, so a container bridge's must not be among them.
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(MDNS_GROUP)  # sends nothing; it looks up the route
            return [probe.getsockname()[0]]
        found = {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}
        return sorted(address for address in found if not ipaddress.ip_address(address).is_loopback)
