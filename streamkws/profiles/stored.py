"""Opens a named profile for streams to use, and saves what they learn."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from streamkws.adaptation.profile import Job, Memory, Profile
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.profiles.archive import Contents, Damaged, Foreign, Newer, Unusable
from streamkws.profiles.files import ProfileFiles
from streamkws.settings.spotting import SpotterSettings

log = logging.getLogger(__name__)

MOST_PRONUNCIATIONS = 3  # of a phrase; the newest stay

Folder = str | PathLike[str] | None


class StoredProfile:
    """A `Profile` together with its file. Any thread may use it, and it is blank until `open`."""

    def __init__(
        self,
        files: ProfileFiles,
        model: Model,
        submit: Callable[[Job], object] = lambda job: job(),
        on_set_aside: Callable[[Path, str], None] = lambda _path, _cause: None,
    ) -> None:
        self.files, self.model, self._submit, self._on_set_aside = files, model, submit, on_set_aside
        self._writing = threading.RLock()
        self.profile = Profile(Memory(model=model.identity), submit=submit)
        self.pronunciations: Mapping[str, tuple[str, ...]] = {}
        self._saved: Contents | None = None  # even a blank one is saved, so that others can see its model
        self.set_aside: list[Path] = []
        self._file_is_foreign = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> Self:
        self.files.lock()
        try:
            if contents := self._read(self.files.path):
                self._saved, self.pronunciations = contents, contents.pronunciations
                self.profile = Profile(contents.memory, submit=self._submit)
            self.set_aside = self.files.all_set_aside()
            self.take_enrolments()
        except BaseException:
            self.files.unlock()
            raise
        return self

    def take_over(self, earlier: "StoredProfile") -> None:
        """Takes the place of a profile that has the same files open for another model, without `open`."""
        self.set_aside, self._file_is_foreign = earlier.set_aside, True
        earlier.save()
        self.save()

    @property
    def contents(self) -> Contents:
        return Contents(self.profile.memory, self.pronunciations)

    def keywords(self, keywords: Iterable[str | Keyword]) -> tuple[Keyword, ...]:
        """Returns the keywords with their enrolled pronunciations added."""
        return self.contents.keywords(keywords)

    def save(self) -> bool:
        """Writes durably whatever is new, and tells whether there was anything."""
        with self._writing:
            if self._file_is_foreign:
                if self.files.path.exists():
                    self._put_aside(self.files.path, "was learned with another model")
                self._file_is_foreign = False
            if is_new := (contents := self.contents) != self._saved:
                self.files.write(contents)
                self._saved = contents
        return is_new

    def reset(self) -> None:
        with self._writing:
            self.pronunciations = {}
            self.profile.reset()

    def take_enrolments(self) -> None:
        """Adds the enrolments that `streamkws enroll` has left. While the profile is frozen they wait."""
        with self._writing:
            for path in () if self.profile.memory.is_frozen else self.files.posted():
                if enrolment := self._read(path):
                    self._add(enrolment)
                    self.save()
                    self.files.remove_posted(path)

    def close(self) -> None:
        with self._writing:
            try:
                self.save()
            finally:
                self.files.unlock()

    def _add(self, enrolment: Contents) -> None:
        """Merges an enrolment into the profile. Adding it twice, as after a kill, changes nothing."""
        merged = dict(self.pronunciations)
        for phrase, ways in enrolment.pronunciations.items():
            merged[phrase] = tuple(dict.fromkeys((*ways, *merged.get(phrase, ()))))[:MOST_PRONUNCIATIONS]
        self.pronunciations = merged
        for new in enrolment.memory.examples:
            known = (each for each in self.profile.memory.examples if each.phrase == new.phrase)
            same = next(
                (each.number for each in known if np.array_equal(each.embeddings, new.embeddings)), None
            )
            number = self.profile.take_number()
            self.profile.add(replace(new, number=number, is_right=True), in_place_of=same)
            self.profile.feedback(number, right=True)  # so that it is learned at once

    def _read(self, path: Path) -> Contents | None:
        try:
            return self.files.read(path, self.model)
        except Newer as error:
            raise InputError(f"{path}: the profile {error}") from error
        except (Damaged, Foreign) as error:
            self._put_aside(path, str(error))
            return None

    def _put_aside(self, path: Path, cause: str) -> None:
        moved = self.files.set_aside(path)
        log.warning("%s %s; it is set aside as %s", path, cause, moved.name)
        self.set_aside = [*self.set_aside, moved]
        self._on_set_aside(moved, f"it {cause}")


def open_profile(
    name: str, *, state_dir: Folder = None, model: Folder = None, language: str = "en"
) -> StoredProfile:
    """Opens or begins a profile for this model, and keeps other writers out until it is closed."""
    return StoredProfile(ProfileFiles(name, state_dir), _model(model, language)).open()


def read_profile(
    name: str, *, state_dir: Folder = None, model: Folder = None, language: str = "en"
) -> Contents:
    """Returns a profile as it was last saved. It changes no file, and works while the profile is open."""
    files = ProfileFiles(name, state_dir)
    if (contents := peek(files, _model(model, language))) is None:
        raise InputError(f'there is no profile "{files.name}" in {files.folder}; streamkws enroll begins one')
    return contents


def peek(files: ProfileFiles, model: Model) -> Contents | None:
    try:
        return files.read(files.path, model)
    except Unusable as error:
        raise InputError(f"{files.path}: the profile {error}") from error


def _model(folder: Folder, language: str) -> Model:
    return SpotterSettings(language=language, model=None if folder is None else Path(folder)).load_model()
