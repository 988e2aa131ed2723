"""The folder: its state, blobs and generations."""

import os
import re
import shutil
import sqlite3
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from hybridsearch.backends.embedded.files import locked, read_if_present, replace_file, reported
from hybridsearch.backends.embedded.index import EmbeddedIndex
from hybridsearch.backends.protocol import GENERATION, Layout, State, Survey, checked_generation
from hybridsearch.model.errors import LocationError

_MARKER = "hybridsearch.txt"
_NOTE = "This folder holds a hybridsearch index. Copy or remove it as a whole.\n"
_OWN_FOLDER_NOTE = _NOTE + "hybridsearch made the folder too.\n"
_PARTS = ("state", "blobs", "generations")


class EmbeddedBackend:
    """A `Backend` in a folder on a local disk."""

    poll_s = 0.0

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path.absolute()

    def prepare(self) -> None:
        with reported(self._path):
            is_new = not self._path.exists()
            if not is_new and not self._path.is_dir():
                raise LocationError(f"{self.name} is a file, and an index is a folder; choose another location")
            self._path.mkdir(parents=True, exist_ok=True)
            with locked(self._path):
                if not self._is_ours():
                    if any(each.name != "lost+found" for each in self._path.iterdir()):  # as on a new volume
                        raise LocationError(f"{self.name} holds files that are no index; choose a new or empty folder")
                    (self._path / _MARKER).write_text(_OWN_FOLDER_NOTE if is_new else _NOTE)
                for part in _PARTS:
                    (self._path / part).mkdir(exist_ok=True)

    def destroy(self) -> None:
        with reported(self._path):
            if not self._is_ours():
                return
            made_folder = (self._path / _MARKER).read_text() == _OWN_FOLDER_NOTE
            for part in _PARTS:
                with suppress(FileNotFoundError):
                    shutil.rmtree(self._path / part)
            (self._path / _MARKER).unlink()
            if made_folder and not any(self._path.iterdir()):
                self._path.rmdir()

    def read_state(self, key: str, *, timeout_s: float | None = None) -> State | None:
        with reported(self._path):
            content = read_if_present(_file(self._path, "state", key))
        if content is None:
            return None
        version, _, data = content.partition(b"\n")
        return State(data, version.decode(errors="replace"))

    def swap_state(self, key: str, data: bytes, version: str | None) -> str | None:
        with reported(self._path), locked(self._writable("state")):
            held = self.read_state(key)
            if (held.version if held else None) != version:
                return None
            version = os.urandom(8).hex()
            replace_file(_file(self._path, "state", key), f"{version}\n".encode() + data)
            return version

    def read_blob(self, key: str) -> bytes:
        with reported(self._path):
            try:
                return _file(self._path, "blobs", key).read_bytes()
            except FileNotFoundError:
                raise LocationError(f"{self.name} has lost the artefact {key!r}; index the catalogue again") from None

    def write_blob(self, key: str, data: bytes) -> None:
        with reported(self._path), locked(self._writable("blobs")):
            replace_file(_file(self._path, "blobs", key), data)

    def delete_blob(self, key: str) -> None:
        with reported(self._path):
            _file(self._path, "blobs", key).unlink(missing_ok=True)

    def create_index(self, generation: str, layout: Layout) -> EmbeddedIndex:
        with reported(self._path):
            self._writable("generations")
            self._folder(generation).mkdir(exist_ok=True)
        index = self.open_index(generation, layout)
        index.create()
        return index

    def open_index(self, generation: str, layout: Layout) -> EmbeddedIndex:
        return EmbeddedIndex(self._folder(generation), layout)

    def drop_index(self, generation: str) -> None:
        with reported(self._path):
            if not self._is_ours():
                return
            folder = self._folder(generation)
            with suppress(FileNotFoundError), locked(folder):
                folder.rename(folder.with_name(f"dropped-{os.urandom(8).hex()}"))  # so it is never seen half gone
            for dropped in folder.parent.glob("dropped-*"):
                shutil.rmtree(dropped, ignore_errors=True)

    def generations(self) -> list[str]:
        with reported(self._path):
            folders = self._path.glob("generations/*") if self._is_ours() else ()
            return sorted(each.name for each in folders if GENERATION.fullmatch(each.name))

    def point_at(self, generation: str) -> None:
        """A folder has no alias."""

    def survey(self, *, timeout_s: float) -> Survey:
        with reported(self._path):
            nearest = next(path for path in (self._path, *self._path.parents) if path.exists())
            paths = [nearest, *(self._path.rglob("*") if self._is_ours() else ())]
            closed = next((path for path in paths if not os.access(path, os.W_OK) and path.exists()), None)
        advice = f"{closed} is not writable; give this user write permission" if closed else None
        return Survey(f"the embedded index, on SQLite {sqlite3.sqlite_version}", read_only=advice)

    def close(self) -> None:
        """No connection outlives a call, and an index's files are unmapped when it is collected."""

    def _is_ours(self) -> bool:
        return (self._path / _MARKER).is_file()

    def _writable(self, part: str) -> Path:
        if not self._is_ours():
            raise LocationError(f"{self.name} holds no index; make one with hybrid-index")
        return self._path / part

    def _folder(self, generation: str) -> Path:
        return self._path / "generations" / checked_generation(generation)


@lru_cache(maxsize=256)
def _file(root: Path, part: str, key: str) -> Path:
    """A key may hold any character, so its hash tells the files apart and the rest of the name is only for people."""
    return root / part / f"{re.sub('[^a-z0-9]+', '-', key)[:60]}-{xxh3_64_hexdigest(key.encode())}"
