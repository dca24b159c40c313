"""Reads the settings of a `twilio` source, and checks that a request was signed by Twilio."""

import base64
import codecs
import contextlib
import hmac
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from streamkws.daemon.sources import tcp
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Sink
from streamkws.daemon.sources.tls import Certificate, TlsSession
from streamkws.errors import InputError
from streamkws.settings import values

KEYS = (*tcp.KEYS, "url", "auth_token_file", "auth_token_env", "tls_certificate", "tls_key")
REQUIRED = ("url",)


class SignatureCheck:
    """Checks X-Twilio-Signature, the HMAC-SHA1 of the TwiML's URL under the account's auth token.

    It keeps the signatures to expect, and never the token. A file is read anew for each call.
    """

    def __init__(self, url: str, token_source: Path | str, origin: str) -> None:
        self._urls, self._token_source, self._origin = _spellings(url), token_source, origin
        self._expected = self._sign()

    def matches(self, signature: str) -> bool:
        with contextlib.suppress(InputError):  # the file is being replaced
            self._expected = self._sign()
        given = signature.encode(errors="replace")
        return any(hmac.compare_digest(given, expected) for expected in self._expected)

    def _sign(self) -> list[bytes]:
        token = self._read_token()
        return [base64.b64encode(hmac.digest(token, url.encode(), "sha1")) for url in self._urls]

    def _read_token(self) -> bytes:
        # These messages leave out the setting's value, in case the token itself was put there.
        if isinstance(self._token_source, str):
            what = 'variable named by "auth_token_env"'
            token = os.environb.get(self._token_source.encode(), b"")
        else:
            what = 'file named by "auth_token_file"'
            try:
                token = self._token_source.read_bytes().removeprefix(codecs.BOM_UTF8)
            except OSError as error:
                raise InputError(f"{self._origin}: cannot read the {what}: {error.strerror}") from None
        if not (token := token.strip()):
            raise InputError(f"{self._origin}: the {what} holds nothing; put the account's auth token in it")
        if not re.fullmatch(rb"[\w-]+", token):  # or every call would be refused, and nothing would say why
            raise InputError(
                f"{self._origin}: the {what} must hold only the auth token, unquoted and in UTF-8"
            )
        return token


def _spellings(url: str) -> set[str]:
    """Returns the URL with and without its default port and a last slash, as it may have been signed."""
    parts = urlsplit(url)
    host, path = parts.netloc.removesuffix(":443"), parts.path.removesuffix("/")
    hosts = (host, f"{host}:443") if parts.port in (None, 443) else (host,)
    return {f"wss://{host}{path}{slash}" for host in hosts for slash in ("", "/")}


@dataclass(frozen=True)
class TwilioSource(tcp.TcpSource):
    """The settings of a `twilio` source."""

    url: str
    token_source: Path | str = field(repr=False)  # a file, or the name of an environment variable
    tls: tuple[Path, Path] | None  # the certificate and its key
    origin: str = field(compare=False)

    def check_files(self) -> None:
        self._credentials()

    def prepare(self) -> tcp.TcpServer:
        from streamkws.daemon.sources.twilio.session import TwilioSession  # needs the extra

        signature, certificate = self._credentials()

        def new_session(sink: Sink, sender: str) -> Session:
            call = TwilioSession(sink, sender, signature.matches)
            return TlsSession(certificate.context(), call) if certificate else call

        return tcp.TcpServer(self, new_session)

    def _credentials(self) -> tuple[SignatureCheck, Certificate | None]:
        signature = SignatureCheck(self.url, self.token_source, self.origin)
        return signature, Certificate(*self.tls, self.origin) if self.tls else None


def parse(name: str, fields: values.Fields) -> TwilioSource:
    kind = fields["type"]
    values.need_extra(kind, "websockets", "twilio", "a twilio source")
    file, variable = fields.get("auth_token_file"), fields.get("auth_token_env")
    if bool(file) == bool(variable):
        raise kind.error('a twilio source needs either "auth_token_file" or "auth_token_env"')
    chain, key = fields.get("tls_certificate"), fields.get("tls_key")
    if bool(chain) != bool(key):
        raise kind.error('give both "tls_certificate" and "tls_key", or neither if a proxy does the TLS')
    return TwilioSource(
        name,
        tcp.parse(fields, default_port=8765),
        fields["url"].parse(_url),
        values.path(file) if file else fields["auth_token_env"].text(),
        (values.path(chain), values.path(key)) if chain and key else None,
        kind.origin,
    )


def _url(text: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        if text.startswith("wss://") and parts.hostname and parts.port != 0 and not set("?#") & set(text):
            return text
    raise InputError("must be the url of the TwiML's <Stream>, like wss://example.org/twilio, with no query")
