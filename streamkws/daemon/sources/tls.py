"""Wraps a session in TLS, with a certificate that can be renewed while calls go on."""

import contextlib
import logging
import ssl
from collections.abc import Collection
from pathlib import Path

from streamkws.daemon.sources.playout import Playout
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Ending
from streamkws.errors import InputError

log = logging.getLogger(__name__)


class Certificate:
    """A certificate and its key, which are loaded again when their files change."""

    def __init__(self, chain: Path, key: Path, origin: str) -> None:
        self._chain, self._key, self._origin = chain, key, origin
        self._version = self._file_versions()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        if (version := self._file_versions()) != self._version:
            self._version = version
            try:
                self._context = self._load()
            except InputError as error:
                log.warning("%s; the old certificate stays in use", error)
        return self._context

    def _file_versions(self) -> list[tuple[int, int]] | None:
        try:
            return [(each.st_ino, each.st_mtime_ns) for each in (self._chain.stat(), self._key.stat())]
        except OSError:
            return None

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.options |= ssl.OP_NO_RENEGOTIATION
        try:
            context.load_cert_chain(self._chain, self._key, password="")  # or OpenSSL asks the terminal
        except OSError as error:
            raise InputError(
                f"{self._origin}: cannot use {self._chain} with {self._key} ({error.strerror}); "
                "they must be readable PEM files that belong together, the key without a password"
            ) from error
        return context


class TlsSession(Session):
    """Decrypts what an inner session receives, and encrypts what it sends."""

    def __init__(self, context: ssl.SSLContext, inner: Session) -> None:
        super().__init__()
        self._inner = inner
        self._from_client, self._to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._from_client, self._to_client, server_side=True)

    def receive(self, data: bytes, now_s: float) -> None:
        self._from_client.write(data)
        records = []
        try:
            while record := self._tls.read(1 << 16):
                records.append(record)
            self.finished = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            raise Malformed("TLS failed") from error
        if records:
            self._inner.receive(b"".join(records), now_s)
            self.heard_s = self._inner.heard_s
            self.finished |= self._inner.finished
        self._encrypt()

    def playouts(self) -> Collection[Playout]:
        return self._inner.playouts()

    def tick(self, now_s: float) -> None:
        self._inner.tick(now_s)
        self._encrypt()

    def end(self, reason: Ending) -> None:
        self._inner.end(reason)
        with contextlib.suppress(ssl.SSLError):  # unwrap would go on to wait for the client's own goodbye
            self._encrypt()
            self._tls.unwrap()
        self.outgoing += self._to_client.read()

    def _encrypt(self) -> None:
        if self._inner.outgoing:
            self._tls.write(self._inner.outgoing)
            self._inner.outgoing.clear()
        if self._to_client.pending:
            self.outgoing += self._to_client.read()
