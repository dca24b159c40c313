"""X-Twilio-Signature: the HMAC-SHA1 of the URL in the TwiML, keyed with the account's auth token."""

import base64
import codecs
import contextlib
import hmac
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from streamkws.errors import InputError


class Signature:
    """Keeps the signatures to expect, and never the token. A file is read anew for each call."""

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
    """The same address with and without its default port and a last slash, as it may have been signed."""
    parts = urlsplit(url)
    host, path = parts.netloc.removesuffix(":443"), parts.path.removesuffix("/")
    hosts = (host, f"{host}:443") if parts.port in (None, 443) else (host,)
    return {f"wss://{host}{path}{slash}" for host in hosts for slash in ("", "/")}
