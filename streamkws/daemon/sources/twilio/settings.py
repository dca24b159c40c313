"""The `twilio` source."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from streamkws.daemon.sources import keys, tcp
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Intake
from streamkws.daemon.sources.tls import Certificate, TlsSession
from streamkws.daemon.sources.twilio.signature import Signature
from streamkws.errors import InputError

KEYS = (*tcp.KEYS, "url", "auth_token_file", "auth_token_env", "tls_certificate", "tls_key")
REQUIRED = ("url",)


@dataclass(frozen=True)
class Twilio:
    name: str
    server: tcp.TcpSettings
    url: str
    token_source: Path | str = field(repr=False)  # a file, or the name of an environment variable
    tls: tuple[Path, Path] | None  # the certificate and its key
    origin: str = field(compare=False)

    @property
    def takes(self) -> str:
        return self.server.port_name

    def check_files(self) -> None:
        self._credentials()

    def prepare(self) -> tcp.TcpServer:
        from streamkws.daemon.sources.twilio.call import Call  # needs the extra

        signature, certificate = self._credentials()

        def new_session(intake: Intake, sender: str) -> Session:
            call = Call(intake, sender, signature.matches)
            return TlsSession(certificate.context(), call) if certificate else call

        return tcp.TcpServer(self.name, self.server, new_session)

    def _credentials(self) -> tuple[Signature, Certificate | None]:
        signature = Signature(self.url, self.token_source, self.origin)
        return signature, Certificate(*self.tls, self.origin) if self.tls else None


def parse(name: str, fields: keys.Fields) -> Twilio:
    kind = fields["type"]
    keys.need_extra(kind, "websockets", "twilio", "a twilio source")
    file, variable = fields.get("auth_token_file"), fields.get("auth_token_env")
    if bool(file) == bool(variable):
        raise kind.error('a twilio source needs either "auth_token_file" or "auth_token_env"')
    chain, key = fields.get("tls_certificate"), fields.get("tls_key")
    if bool(chain) != bool(key):
        raise kind.error('give both "tls_certificate" and "tls_key", or neither if a proxy does the TLS')
    return Twilio(
        name,
        tcp.parse(fields, default_port=8765),
        fields["url"].parse(_url),
        keys.path(file) if file else fields["auth_token_env"].text(),
        (keys.path(chain), keys.path(key)) if chain and key else None,
        kind.origin,
    )


def _url(text: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        if text.startswith("wss://") and parts.hostname and parts.port != 0 and not set("?#") & set(text):
            return text
    raise InputError("must be the url of the TwiML's <Stream>, like wss://example.org/twilio, with no query")
