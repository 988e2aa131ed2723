"""What a search asks of an index, and what it gets back. These docstrings are the contract of every backend.

Shared terms:

BM25           Lucene's, for one field: the sum over `terms` of idf * tf / (tf + k1 * (1 - b + b * dl / avgdl)), with
               k1 = 1.2, b = 0.75, idf = ln(1 + (N - df + 0.5) / (df + 0.5)), and no (k1 + 1) factor. N and avgdl are
               over the whole index's documents that have the field, and dl is rounded as Lucene's norms are.
lexical score  `lexical_score` of the per-field BM25, plus `IDENTIFIER_SCORE` if the document has one of `identifiers`.
passing        A document passes a filter when one of its `variant_values` does. Where several filters apply (the scope
               and refinements), the same variant must pass them all.
by id          In ascending order of the id's code points.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hybridsearch.model.arrays import Floats, Mask
from hybridsearch.model.columns import Value
from hybridsearch.model.filter import EVERYTHING, Filter, Range
from hybridsearch.model.query import TextQuery
from hybridsearch.model.schema import Document

TIE_BREAKER = 0.5
IDENTIFIER_SCORE = MATCH_SCORE = 1000.0
MAX_FACET_VALUES = 1000
MAX_DEPTH = 10_000  # offset + size


def lexical_score(bm25: Floats, weights: Floats) -> Floats:
    """The best weighted field plus half of the others, for each row of a (documents, fields) matrix."""
    weighted = bm25 * weights
    best = weighted.max(axis=1)
    score: Floats = best + np.float32(TIE_BREAKER) * (weighted.sum(axis=1) - best)
    return score


@dataclass(frozen=True, slots=True)
class Retrieval:
    """Request 1: the union of these, among the documents that pass `filter`.

    - The top `size` by lexical score, ties by id, of those that score above 0 and have all of `text.phrases`.
      Those that match `text` get `MATCH_SCORE` more. So where the matches are few, the answer holds them all.
    - With a `vector`, the nearest `size` by cosine (approximately), ties by id, of those with all of `text.phrases`.
    - The documents in `include`. An unknown id is passed over.

    The answer may hold more documents than that, as long as they pass the same conditions.

    With `whole_page`, the caller hopes to need no request 2. A backend may then bring the documents along, and send
    the legs apart. `vector` may be a function, so that the lexical leg can run while the query is encoded.
    """

    text: TextQuery
    size: int
    vector: Floats | Callable[[], Floats | None] | None = None  # of unit length
    filter: Filter = EVERYTHING
    include: Sequence[str] = ()  # at most 5,000
    whole_page: bool = False
    timeout_s: float = 10.0
    documents: int = 0  # about how many the index holds, which tells how hard the nearest are to find

    def wait_for_vector(self) -> Floats | None:
        return self.vector() if callable(self.vector) else self.vector


@dataclass(frozen=True, slots=True)
class Found:
    """Documents in no particular order. One comes twice only if it was replaced between the two legs."""

    records: list[bytes]
    bm25: Floats  # (documents, schema.searched), unweighted; 0 where no term is in the field
    near: Mask | None = None  # in the answer to a `Retrieval`, which of them the vector leg found
    document: Callable[[int], Document] | None = None  # by position, if the documents came along


@dataclass(frozen=True, slots=True)
class Sort:
    """By a document's lowest value among its passing variants, in both directions. Missing go last; ties by id."""

    field: str
    descending: bool = False


@dataclass(frozen=True, slots=True)
class PageRequest:
    """Request 2: one page of a list, with the total and the facets.

    The matches are the documents that pass `filter`, and are in `first` or else match `text` and have its phrases.
    With no `text`, all that pass are matches. The list holds the matches that pass `refine`, in this order:

    1. those in `first`, in its order;
    2. the others by lexical score (1 with no `text`), times the factor of each of `boosts` that applies, ties by id.

    Those to which `bury` applies come after all the others, again as 1 and then 2. Last of all come the documents in
    `last` that pass `filter` and `refine`, in its order; the caller makes sure that they are not matches.
    `boosts` and `bury` read `product_values`, and `bury` spares the ids in `pinned`.

    With a `sort`, the list is the refined matches in that order, and nothing else.
    With `collapse`, only the first document of each group stays in the list. A group's key is the lowest of the
    column's `product_values`, and a document with none is a group by itself.

    The total counts the refined matches, or their groups. A facet counts the same for each value or range: what the
    total would be if `refine[field]` were replaced by that one condition. A term facet has the `MAX_FACET_VALUES`
    values with the highest counts above 0, highest first, ties by value. A range facet has a count for every range.
    """

    text: TextQuery | None
    offset: int = 0
    size: int = 10  # may be 0
    filter: Filter = EVERYTHING
    refine: Mapping[str, Filter] = field(default_factory=dict)  # by the facet that it belongs to
    first: Sequence[str] = ()  # with `last`, at most 10,000
    last: Sequence[str] = ()
    boosts: Sequence[tuple[Filter, float]] = ()  # the product of any of the factors is within 2^-8 and 2^8
    bury: Filter | None = None
    pinned: Sequence[str] = ()
    sort: Sort | None = None
    collapse: str | None = None  # a column of strings
    term_facets: Sequence[str] = ()
    range_facets: Mapping[str, Sequence[Range]] = field(default_factory=dict)
    timeout_s: float = 10.0


@dataclass(frozen=True, slots=True)
class Page:
    documents: list[Document]  # exactly as they were written
    others: Found  # at least those of `documents` that are in neither `first` nor `last`
    total: int
    total_is_exact: bool = True  # false only where groups were estimated
    term_facets: dict[str, dict[Value, int]] = field(default_factory=dict)
    range_facets: dict[str, list[int]] = field(default_factory=dict)
