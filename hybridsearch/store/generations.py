"""A generation's life: building, live, previous, removed. Each step is one change of the head, under the lease."""

import re
import secrets
import time
from collections.abc import Callable, Iterable
from itertools import batched
from typing import Any

from hybridsearch.backends.protocol import Index
from hybridsearch.model.errors import ConflictError, LocationError
from hybridsearch.store.analysed import analyse
from hybridsearch.store.head import Generation, Head
from hybridsearch.store.lease import Lease
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.manifest import Manifest
from hybridsearch.store.store import Store

GRACE_S = 60.0  # how long a searcher may still be reading what the head no longer names
_COUNTED_AT_ONCE = 200
_OUR_NAME = re.compile(r"\d{14}[0-9a-f]{6}")


def _new_name() -> str:
    return time.strftime("%Y%m%d%H%M%S", time.gmtime()) + secrets.token_hex(3)


class Generations:
    """Every change names its result, so that one repeated after a lost answer does no harm."""

    def __init__(self, store: Store, lease: Lease) -> None:
        self.store, self.lease = store, lease

    def change(self, fields: Callable[[Head], dict[str, Any]]) -> Head:
        def checked(head: Head) -> Head:
            self.lease.check()
            return head.model_copy(update=fields(head))

        return self.store.update(checked)

    def begin(self, manifest: Manifest, blobs: Iterable[bytes], *, replacing: Generation | None) -> Generation:
        """Start a generation, or return the one that another slice has just started in place of `replacing`."""
        for blob in blobs:
            self.store.put(blob)
        made = Generation(
            name=_new_name(),
            manifest=self.store.put(manifest.model_dump_json().encode()),
            encoder_blobs=manifest.blobs,
        )
        head = self.change(
            lambda head: {"building": made, "slices": None} if head.building in (replacing, None) else {}
        )
        return head.building or made

    def current(self, head: Head, name: str) -> Generation:
        for generation in head.generations():
            if generation.name == name:
                return generation
        raise ConflictError(
            f"another writer replaced the generation being written to {self.store.backend.name}; "
            "give every slice the same input and settings"
        )

    def amend(self, name: str, **fields: Any) -> Generation:
        def amended(head: Head) -> dict[str, Any]:
            old = self.current(head, name)
            new = old.model_copy(update=fields)
            return {role: new for role in ("live", "previous", "building") if getattr(head, role) == old}

        return self.current(self.change(amended), name)

    def save_lexicon(self, name: str, lexicon: bytes) -> Generation:
        return self.amend(name, lexicon=self.store.put(lexicon), stale=False)

    def settle(self, name: str, manifest: Manifest, index: Index) -> Generation:
        """Count the lexicon again from the documents, if a crash or a sliced run left it behind them."""
        generation = self.current(self.store.head(), name)
        if generation.lexicon and not generation.stale:
            return generation
        lexicon = Lexicon(manifest.catalogue)
        for batch in batched(index.scan(), _COUNTED_AT_ONCE):
            lexicon.add(*(analyse(manifest.catalogue, stored.document) for stored in batch))
        return self.save_lexicon(name, lexicon.to_bytes())

    def promote(self, name: str) -> None:
        """Make the building or the previous generation live, and the live one previous."""

        def swapped(head: Head) -> dict[str, Any]:
            chosen = self.current(head, name)
            if chosen == head.live:
                return {}
            built = {"building": None, "slices": None} if chosen == head.building else {}
            return {"live": chosen, "previous": head.live, **built}

        self.change(swapped)
        self.store.backend.point_at(name)

    def rollback(self) -> str:
        backend, previous = self.store.backend, self.store.head().previous
        if previous is None:
            raise LocationError(f"{backend.name} has no previous generation; only a rebuild leaves one to go back to")
        manifest = self.store.manifest(previous)
        manifest.check_analyser()
        index = backend.open_index(previous.name, manifest.layout)
        index.commit()
        self.settle(previous.name, manifest, index)
        self.promote(previous.name)
        return previous.name

    def sweep(self) -> None:
        """Remove the generations and blobs that the head does not name, except those that may still have readers."""
        backend, head = self.store.backend, self.store.head()
        due = {name: since for name, since in head.retired.items() if since <= time.time() - GRACE_S}
        names = {generation.name for generation in head.generations()}
        for name in filter(_OUR_NAME.fullmatch, backend.generations()):  # not a copy that someone made by hand
            if name not in names and (name in due or name not in head.retired):
                self.lease.check()
                backend.drop_index(name)
        for key in due.keys() - head.blobs():
            if len(key) == 64:  # a hash, so a blob's key and not a generation's name
                backend.delete_blob(key)
        if due:
            self.change(
                lambda head: {"retired": {name: at for name, at in head.retired.items() if due.get(name) != at}}
            )
