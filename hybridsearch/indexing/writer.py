"""Documents into one generation: reuse or encode their vectors, write them, and keep the lexicon in step."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hybridsearch.backends.protocol import Entry, Index, Stored
from hybridsearch.encoders import same_encoder
from hybridsearch.indexing.changes import digest
from hybridsearch.indexing.encoding import Encoders, Vectors
from hybridsearch.model.arrays import quantise
from hybridsearch.model.errors import LocationError
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import Document, field_values
from hybridsearch.sources import encoder_text
from hybridsearch.store.analysed import Analysed, analyse
from hybridsearch.store.generations import Generations
from hybridsearch.store.head import Generation
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.manifest import Manifest
from hybridsearch.store.record import Records, write_record

BATCHES_AHEAD = 2  # so that the encoder has work waiting while a batch is written


@dataclass(frozen=True, slots=True)
class Opened:
    generation: Generation
    manifest: Manifest
    index: Index


@dataclass(frozen=True, slots=True)
class _Batch:
    documents: list[Document]
    texts: list[str]
    replaced: dict[str, Stored]
    vectors: Future[Vectors]


class Writer:
    """`donor` is the live generation during a rebuild, whose vectors serve wherever text and encoder are the same.

    Where slices write side by side, none can count the lexicon, so each only marks it as stale.
    """

    def __init__(
        self, generations: Generations, target: Opened, encoders: Encoders, *, donor: Opened | None, sliced: bool
    ) -> None:
        self._generations, self._target, self._encoders, self._donor = generations, target, encoders, donor
        self._schema = target.manifest.catalogue
        self._towers = generations.store.towers(target.manifest)
        self._counted_fields = {*self._schema.searched, *Lexicon(self._schema, "").values}
        self._is_counting = not sliced and not target.generation.stale
        self._is_marked = False
        self._lexicon: Lexicon | None = None
        self.encoded = 0

    def write(
        self, batches: Iterable[list[Document]], wrote: Callable[[int], None], *, is_empty: bool
    ) -> list[Rejection]:
        """`is_empty` says that the generation has none of these ids, which saves asking for them."""
        refused: list[Rejection] = []
        waiting: deque[_Batch] = deque()

        def write_down_to(size: int) -> None:
            while len(waiting) > size:
                batch = waiting.popleft()
                refused.extend(self._write(batch))
                wrote(len(batch.documents))

        for documents in batches:
            waiting.append(self._start(documents, is_empty))
            write_down_to(BATCHES_AHEAD)
        write_down_to(0)
        return refused

    def delete(self, batches: Iterable[list[str]]) -> None:
        for ids in batches:
            if lexicon := self._changing_words():
                lexicon.remove(*self._analysed(self._target.index.get(ids).values()))
            self._generations.lease.check()
            self._target.index.delete(ids)

    def commit(self) -> None:
        """The last call."""
        counted = (self._lexicon.documents, self._lexicon.to_bytes()) if self._lexicon else None
        self._lexicon = None  # a folder's commit needs the memory
        self._target.index.commit()
        # A count that differs shows writes that this run never saw, such as the last request of a killed one.
        if counted and counted[0] == self._target.index.count():
            self._generations.save_lexicon(self._target.generation.name, counted[1])

    def _start(self, documents: list[Document], is_empty: bool) -> _Batch:
        ids = [document["id"] for document in documents]
        texts = [encoder_text(self._schema, document) for document in documents]
        replaced = {} if is_empty else self._target.index.get(ids)
        vectors: Vectors = {name: {} for name in self._target.manifest.encoders}
        self._reuse(self._target, list(replaced.values()), vectors)
        if self._donor and self._shared_encoders(self._donor):
            self._reuse(self._donor, list(self._donor.index.get(ids).values()), vectors)
        self.encoded += sum(any(text not in known for known in vectors.values()) for text in texts)
        return _Batch(documents, texts, replaced, self._encoders.complete(texts, vectors))

    def _shared_encoders(self, source: Opened) -> dict[str, str]:
        """For each of our encoders that `source` has too, its name there."""
        ours = self._target.manifest.encoders
        if source is self._target:
            return {name: name for name in ours}
        theirs = source.manifest.encoders
        return {name: other for name in ours for other in theirs if same_encoder(ours[name], theirs[other])}

    def _reuse(self, source: Opened, stored: Sequence[Stored], vectors: Vectors) -> None:
        schema = source.manifest.catalogue
        with suppress(LocationError):  # the batch of a damaged record is encoded again
            records = Records([each.record for each in stored], schema, source.manifest.dimensions)
            texts = [encoder_text(schema, each.document) for each in stored]
            for name, other in self._shared_encoders(source).items():
                vectors[name].update(zip(texts, records.vectors[other], strict=True))

    def _write(self, batch: _Batch) -> list[Rejection]:
        analysed = [analyse(self._schema, document) for document in batch.documents]
        reworded = [each for each in analysed if self._is_reworded(each, batch.replaced.get(each.document["id"]))]
        vectors = batch.vectors.result()
        rows = [[known[text] for known in vectors.values()] for text in batch.texts]
        if self._towers:  # always afresh, since any field may have changed
            main = np.array([row[0] for row in rows], np.float32)
            values = [each.values for each in analysed]
            for row, vector in zip(rows, quantise(self._towers.product_vectors(main, values)), strict=True):
                row.append(vector)
        entries = [
            Entry(
                document=each.document,
                tokens=each.tokens,
                identifiers=each.identifiers,
                vector=row[0],
                record=write_record(self._schema, each, row),
                digest=digest(each.document),
            )
            for each, row in zip(analysed, rows, strict=True)
        ]
        lexicon = self._changing_words() if reworded else None
        self._generations.lease.check()
        refused = self._target.index.write(entries)
        if lexicon:
            unwritten = {rejection.id for rejection in refused}
            written = {id: each for each in reworded if (id := each.document["id"]) not in unwritten}
            lexicon.add(*written.values())
            lexicon.remove(*self._analysed(old for id, old in batch.replaced.items() if id in written))
        return refused

    def _analysed(self, stored: Iterable[Stored]) -> list[Analysed]:
        return [analyse(self._schema, each.document) for each in stored]

    def _is_reworded(self, new: Analysed, old: Stored | None) -> bool:
        return old is None or any(
            field_values(new.document, name) != field_values(old.document, name) for name in self._counted_fields
        )

    def _changing_words(self) -> Lexicon | None:
        """Call before a write that changes words. Returns the lexicon, if this run is to keep it in step."""
        if not self._is_marked:
            generation = self._target.generation
            self._generations.amend(generation.name, stale=True)
            self._is_marked = True
            if self._is_counting:
                self._lexicon = self._generations.store.lexicon(generation, self._target.manifest)
        return self._lexicon
