"""Request 2: a page of the list, its total and its facets."""

import numpy as np

from hybridsearch.backends.embedded.facets import range_facet, term_facet
from hybridsearch.backends.embedded.keys import Array, Keys
from hybridsearch.backends.embedded.lexical import Scores, TextSearch
from hybridsearch.backends.embedded.ordering import BURIED, LAST, lowest, order_keys, score_places
from hybridsearch.backends.embedded.snapshot import Snapshot
from hybridsearch.backends.requests import Found, Page, PageRequest, Sort
from hybridsearch.model.arrays import Mask, Positions
from hybridsearch.model.filter import all_of


class Listing:
    def __init__(self, snapshot: Snapshot, request: PageRequest) -> None:
        self._snapshot, self._request = snapshot, request
        self._search = TextSearch(snapshot.collection, request.text) if request.text else None
        self._first = snapshot.slots(request.first)
        self._scores: Scores | None = None
        self._groups = snapshot.products.column(request.collapse).groups if request.collapse else None
        self._worded = snapshot.live  # the matches, were there no filter
        if self._search:
            self._worded = self._search.with_phrases(self._search.matches() & snapshot.live)
            self._worded[self._first] = True
        self._narrowing = all_of([request.filter, *request.refine.values()])
        self._passing = snapshot.passing(self._narrowing)
        self._refined = self._worded if self._passing is snapshot.live else self._worded & self._passing

    def page(self) -> Page:
        snapshot, request = self._snapshot, self._request
        slots = self._beginning(request.offset + request.size if request.size else 0)[request.offset :]
        documents = snapshot.documents(slots)
        named = {*request.first, *request.last}
        return Page(
            documents,
            self._found(slots[[document["id"] not in named for document in documents]]),
            int(np.count_nonzero(self._refined if self._groups is None else np.bincount(self._groups[self._refined]))),
            term_facets={
                name: term_facet(snapshot, name, self._counted(name), self._groups) for name in request.term_facets
            },
            range_facets={
                name: range_facet(snapshot, name, ranges, self._counted(name), self._groups)
                for name, ranges in request.range_facets.items()
            },
        )

    def _beginning(self, count: int) -> Positions:
        """The first `count` of the list."""
        request = self._request
        first = self._first[self._refined[self._first]]
        if request.sort is None or not count:
            # Most pages lie within `first`, and need no scores.
            head = first[~self._are_buried(first)]
            if self._groups is not None:
                head = head[np.sort(np.unique(self._groups[head], return_index=True)[1])]
            if len(head) >= count:
                return head[:count]
        slots, keys = self._sorted(request.sort) if request.sort else self._ranked(first, count)
        if self._groups is not None:
            groups = self._groups[slots]
            leaders = np.full(int(groups.max(initial=0)) + 1, np.iinfo(np.uint64).max, np.uint64)
            np.minimum.at(leaders, groups, keys)
            leading = keys == leaders[groups]
            slots, keys = slots[leading], keys[leading]
        return slots[lowest(keys, count)]

    def _ranked(self, first: Positions, count: int) -> tuple[Positions, Keys]:
        snapshot, request = self._snapshot, self._request
        rest = self._refined.copy()
        rest[first] = False
        if not (self._search or request.boosts or request.bury is not None or request.collapse):
            rest = _early_by_id(rest, snapshot.id_ranks, count)
        others = rest.nonzero()[0]
        scores = np.ones(len(others), np.float32)
        if self._search:
            self._scores = self._search.scores(rest)
            scores = self._scores.of(others).lexical
        if request.boosts:
            factors = np.ones(len(others))
            for condition, factor in request.boosts:
                factors[snapshot.products.passing(condition).take(others)] *= factor
            scores = (scores * factors).astype(np.float32)
        slots = np.concatenate([first, others])
        places = np.concatenate([np.arange(len(first), dtype=np.uint32), score_places(scores)])
        np.add(places, BURIED, out=places, where=self._are_buried(slots))
        last = snapshot.slots(request.last)
        last = last[self._passing[last] & ~self._refined[last]]
        keys = order_keys(places, snapshot.id_ranks.take(slots))
        last_keys = order_keys(np.full(len(last), LAST), np.arange(len(last)))
        return np.concatenate([slots, last]), np.concatenate([keys, last_keys])

    def _sorted(self, sort: Sort) -> tuple[Positions, Keys]:
        snapshot = self._snapshot
        column = snapshot.variants.column(sort.field)
        slots = variants = self._refined.nonzero()[0]
        if snapshot.owners is not None:
            variants = (snapshot.variants_of(self._refined) & snapshot.variants.passing(self._narrowing)).nonzero()[0]
        # In unsigned numbers, one less than the rank of a missing value is the last place.
        places = column.ranks.take(column.lowest.take(variants)).astype(np.uint32) - np.uint32(1)
        if snapshot.owners is not None:
            by_slot = np.full(len(snapshot.live), LAST)
            np.minimum.at(by_slot, snapshot.owners_of(variants), places)
            places = by_slot[slots]
        if sort.descending:
            places = LAST - np.uint32(1) - places  # which leaves the last place where it is
        return slots, order_keys(places, snapshot.id_ranks.take(slots))

    def _found(self, slots: Positions) -> Found:
        records = self._snapshot.records(slots)
        if not self._search or not records:
            return Found(records, np.zeros((len(slots), self._snapshot.collection.fields), np.float32))
        among = np.zeros(len(self._snapshot.live), np.bool_)
        among[slots] = True
        return Found(records, (self._scores or self._search.scores(among)).of(slots).bm25)

    def _counted(self, facet: str) -> Mask:
        """The variants that a facet counts."""
        refinements = (each for name, each in self._request.refine.items() if name != facet)
        narrowing = all_of([self._request.filter, *refinements])
        return self._snapshot.variants_of(self._worded) & self._snapshot.variants.passing(narrowing)

    def _are_buried(self, slots: Positions) -> Mask:
        if self._request.bury is None:
            return np.zeros(len(slots), np.bool_)
        buried = self._snapshot.products.passing(self._request.bury).copy()
        buried[self._snapshot.slots(self._request.pinned)] = False
        return buried.take(slots)


def _early_by_id(rows: Mask, ranks: Array, count: int) -> Mask:
    """Some of `rows`, which hold the first `count` of them by id."""
    expected_end = count * len(rows) // max(int(np.count_nonzero(rows)), 1)
    early = rows & (ranks < 8 * expected_end)
    return early if np.count_nonzero(early) >= count else rows
