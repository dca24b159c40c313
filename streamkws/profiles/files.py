"""Reads and writes a named profile's files. What is written is whole and on the disk, or not there."""

import contextlib
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path

import filelock

from streamkws.errors import InputError, os_errors_of
from streamkws.files import make_private_folder, save_private, sync_folder, unfinished_path
from streamkws.model.folder import Model
from streamkws.profiles.archive import Contents, decode, encode
from streamkws.settings.locations import default_state_dir, parse_profile_name

MAX_BYTES = 1 << 30


class InUse(InputError):
    """Another program has the profile open."""


class ProfileFiles:
    """One profile's files. Anyone may read, and post an enrolment; the rest is for the lock's holder."""

    def __init__(self, name: str, state_dir: str | os.PathLike[str] | None) -> None:
        try:
            self.name = parse_profile_name(name)
        except InputError as error:
            raise InputError(f"a profile's name {error}") from error
        self.folder = Path(state_dir or default_state_dir()).absolute() / "profiles"
        self.path = self.folder / f"{self.name}.npz"
        self._lock: filelock.BaseFileLock | None = None

    def lock(self) -> None:
        """Takes the lock, or raises `InUse`. The system frees the lock of a process that is killed."""
        with self._explained("open"):
            make_private_folder(self.folder)
            lock = filelock.FileLock(self.path.with_suffix(".lock"), mode=0o600, thread_local=False)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout as error:
                raise InUse(
                    f'the profile "{self.name}" in {self.folder} is in use by a daemon or another program; '
                    "stop that, or name another profile"
                ) from error
            self._lock = lock
            unfinished_path(self.path).unlink(missing_ok=True)  # left by a kill

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None

    def read(self, path: Path, model: Model) -> Contents | None:
        """Returns a file's contents, or None if there is no such file. It may raise `Unusable`."""
        with self._explained("read"):
            try:
                if path.stat().st_size > MAX_BYTES:
                    raise InputError(
                        f"{path} is over {MAX_BYTES >> 30} GiB, so it is no profile; move it away"
                    )
                data = path.read_bytes()
            except FileNotFoundError:
                return None
        return decode(data, model)

    def write(self, contents: Contents) -> None:
        if not self._lock:
            raise InputError(f'the profile "{self.name}" has been closed')
        self._write(self.path, contents)

    def post(self, enrolment: Contents) -> Path:
        """Leaves an enrolment for the lock's holder, who removes the file once the profile has it."""
        self._write(path := self._new_path("enrolment"), enrolment)
        return path

    def posted(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.name}.enrolment.*.npz"))

    def remove_posted(self, path: Path) -> None:
        with self._explained("update"):
            path.unlink()

    def set_aside(self, path: Path) -> Path:
        with self._explained("set aside"):
            moved = path.rename(self._new_path("set-aside"))
            sync_folder(self.folder)
        return moved

    def all_set_aside(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.name}.set-aside.*.npz"))

    def _new_path(self, kind: str) -> Path:
        return self.path.with_suffix(f".{kind}.{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.npz")

    def _write(self, path: Path, contents: Contents) -> None:
        with self._explained("save"):
            save_private(path, encode(contents))

    def _explained(self, action: str) -> contextlib.AbstractContextManager[None]:
        return os_errors_of(f'cannot {action} the profile "{self.name}" in {self.folder}')
