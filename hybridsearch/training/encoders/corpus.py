"""The documents to learn from, as the encoder reads them, with the vectors that the index already holds."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import numpy as np

from hybridsearch.encoders import Encoder, unit_vectors
from hybridsearch.judgments.splits import stable_fraction
from hybridsearch.model.arrays import Floats, Positions
from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import Document, field_values
from hybridsearch.planning.reader import MAX_QUERY_CHARS, QueryReader
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.sources import encoder_text
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.store.record import Records

MAX_DOCUMENTS = 200_000  # beside the judged ones; a larger catalogue is sampled
_MAX_CHARACTERS = 4000  # more than 512 tokens
_AT_ONCE = 256


@dataclass(frozen=True)
class Corpus:
    """`vectors` are `encoder`'s, which is the index's own. So finding a query's neighbours encodes no document."""

    ids: list[str]
    texts: list[str]
    titles: list[str]
    keywords: list[list[str]]  # the values of each document's embedded keywords and paths
    vectors: Floats
    encoder: Encoder
    lexicon: Lexicon
    reader: QueryReader

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {id: at for at, id in enumerate(self.ids)}

    def as_searched(self, typed: str) -> str:
        """What a searcher gives its encoder: the query with its spelling corrected, and without a price phrase."""
        return self.reader.read(typed[:MAX_QUERY_CHARS]).text

    def query_vectors(self, queries: Sequence[str]) -> Floats:
        return unit_vectors(self.encoder.encode_queries(queries), len(queries))


def read_corpus(snapshot: Snapshot, judged: Collection[str] = (), *, size: int = MAX_DOCUMENTS) -> Corpus:
    """The `judged` ids, and about `size` other documents."""
    schema, share = snapshot.schema, size / max(snapshot.index.count(), 1)
    names = [name for name, field in schema.fields.items() if field.embed and field.type != "text"]
    kept = (s for s in snapshot.index.scan() if (id := s.document["id"]) in judged or stable_fraction(id) < share)
    ids: list[str] = []
    texts, titles, keywords, vectors = [], [], [], []
    for batch in batched(kept, _AT_ONCE):
        records = Records([stored.record for stored in batch], schema, snapshot.manifest.dimensions)
        vectors.append(unit_vectors(records.vectors[MAIN_ENCODER].astype(np.float32), len(batch)))
        ids += records.ids
        documents: list[Document] = [stored.document for stored in batch]
        texts += [encoder_text(schema, each)[:_MAX_CHARACTERS] for each in documents]
        titles += [" ".join(field_values(each, schema.primary[0]))[:_MAX_CHARACTERS] for each in documents]
        keywords += [[value for name in names for value in field_values(each, name)] for each in documents]
    if len(ids) < 2:
        raise InputError(f"{snapshot.store.backend.name} holds {len(ids)} documents; index the whole catalogue first")
    encoder = snapshot.encoders[MAIN_ENCODER]
    return Corpus(ids, texts, titles, keywords, np.concatenate(vectors), encoder, snapshot.lexicon, snapshot.reader)


def encoded_again(corpus: Corpus, encoder: Encoder, *, time_budget_s: float) -> Corpus:
    """With another encoder's vectors, for as many random documents as the time allows."""
    order, until = np.random.default_rng(0).permutation(len(corpus)), time.monotonic() + time_budget_s
    parts = []
    for start in range(0, len(order), _AT_ONCE):
        texts = [corpus.texts[at] for at in order[start : start + _AT_ONCE]]
        parts.append(unit_vectors(encoder.encode_documents(texts), len(texts)))
        if time.monotonic() > until:
            break
    kept = order[: sum(map(len, parts))]
    return replace(
        corpus,
        ids=[corpus.ids[at] for at in kept],
        texts=[corpus.texts[at] for at in kept],
        titles=[corpus.titles[at] for at in kept],
        keywords=[corpus.keywords[at] for at in kept],
        vectors=np.concatenate(parts),
        encoder=encoder,
    )


def nearest(queries: Floats, documents: Floats, depth: int) -> Iterator[Positions]:
    """Each query's nearest documents by exact cosine, the nearest first."""
    depth = min(depth, len(documents))
    for start in range(0, len(queries), _AT_ONCE):
        for distances in -queries[start : start + _AT_ONCE] @ documents.T:
            top = np.argpartition(distances, depth - 1)[:depth]
            yield top[np.argsort(distances[top], kind="stable")]
