"""Changing a folder safely beside other processes, which may be killed at any moment."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hybridsearch.model.errors import LocationError


@contextmanager
def reported(folder: Path) -> Iterator[None]:
    """Turn a fault of the disk into a one-line error."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        advice = "check that it exists, its permissions and the free space, or index the catalogue again"
        raise LocationError(f"cannot use {folder}: {getattr(error, 'strerror', None) or error}; {advice}") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process holds the folder. The system frees the lock of a killed process."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(handle, fcntl.LOCK_UN)  # closing would not do: a forked child may hold a copy of the handle
    finally:
        os.close(handle)


def read_if_present(path: Path) -> bytes | None:
    """Every search reads a file or two this way, so it avoids the cost of a file object."""
    try:
        handle = os.open(path, os.O_RDONLY)
    except FileNotFoundError, NotADirectoryError:
        return None
    try:
        data = chunk = os.read(handle, 65536)
        while len(chunk) == 65536:
            data += (chunk := os.read(handle, 65536))
        return data
    finally:
        os.close(handle)


def replace_file(path: Path, data: bytes) -> None:
    """Write atomically and durably. The caller holds a lock, so the draft's name is free."""
    draft = path.with_name("draft")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    handle = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
