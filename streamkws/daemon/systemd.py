"""Tells systemd how the daemon is doing, as sd_notify(3) describes."""

import contextlib
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator

from streamkws.daemon.threads import MainLoop

log = logging.getLogger(__name__)

FEEDS_PER_TIMEOUT = 4


def notify(state: str) -> None:
    """Sends a state such as READY=1, if a service manager asked for them."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(1.0)
            manager.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.warning("cannot notify the service manager at %s: %s", address, error)


@contextlib.contextmanager
def reloading() -> Iterator[None]:
    """Tells systemd of a reload, and that the daemon is ready afterwards even if it was refused."""
    notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        yield
    finally:
        notify("READY=1")


def keep_watchdog_fed(loop: MainLoop, turned_s: Callable[[], float]) -> None:
    """Feeds systemd's watchdog while decoding turns. An idle call or a missing microphone is no hang."""
    timeout_us, pid = os.environ.get("WATCHDOG_USEC", ""), str(os.getpid())
    if not timeout_us.isdecimal() or not int(timeout_us) or os.environ.get("WATCHDOG_PID", pid) != pid:
        return
    seen_s = 0.0

    def feed() -> None:
        nonlocal seen_s
        if seen_s < (seen_s := turned_s()):
            notify("WATCHDOG=1")

    loop.every(int(timeout_us) / 1e6 / FEEDS_PER_TIMEOUT, feed)
