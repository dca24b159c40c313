"""How a recipe runs as a command, and how it runs other commands."""

import logging
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from streamkws import InputError


def run_module(module: str, *arguments: str | Path) -> None:
    """Runs `python -m MODULE ARGUMENTS`, which explains its own failures."""
    if status := subprocess.run([sys.executable, "-m", module, *arguments], check=False).returncode:
        raise InputError(f"{module} failed with status {status}; once that is mended, run this again")


def run_main(main: Callable[[], None]) -> NoReturn:
    """Bad input ends in one line, and not in a traceback."""
    logging.basicConfig(level=logging.INFO, format="recipe: %(message)s")
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(f"recipe: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
