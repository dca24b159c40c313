"""`streamkws keygen` makes a CURVE key pair."""

import os
from argparse import Namespace
from pathlib import Path

from zmq.auth.certs import create_certificates

from streamkws.cli.console import write_line
from streamkws.errors import InputError


def run(args: Namespace) -> int:
    public, secret = Path(f"{args.name}.key"), Path(f"{args.name}.key_secret")
    try:
        if public.exists() or secret.exists():
            raise InputError(f"{public} or {secret} exists already; remove both, or choose another name")
        os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
        create_certificates(public.parent, public.stem)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    write_line(str(public))
    write_line(str(secret))
    return 0
