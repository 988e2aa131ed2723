"""Request 1: the candidates."""

from collections.abc import Sequence

import numpy as np

from hybridsearch.backends.embedded.lexical import TextSearch
from hybridsearch.backends.embedded.ordering import lowest, order_keys, score_places
from hybridsearch.backends.embedded.snapshot import Snapshot
from hybridsearch.backends.requests import MATCH_SCORE, Found, Retrieval
from hybridsearch.model.arrays import Floats, Mask, Positions
from hybridsearch.model.filter import Filter
from hybridsearch.model.query import TextQuery
from hybridsearch.model.turns import turn


def retrieve(snapshot: Snapshot, request: Retrieval) -> Found:
    vector = request.wait_for_vector()
    search = TextSearch(snapshot.collection, request.text)
    passing = snapshot.passing(request.filter)
    allowed = search.with_phrases(passing)
    included = snapshot.slots(request.include)
    near = included[:0] if vector is None or not request.size else _nearest(snapshot, vector, request.size, allowed)
    with turn():
        return _with_lexical_leg(snapshot, search, request.size, allowed, included[passing[included]], near)


def _with_lexical_leg(
    snapshot: Snapshot, search: TextSearch, size: int, allowed: Mask, included: Positions, near: Positions
) -> Found:
    others = np.concatenate([included, near])
    matches = search.matches() & allowed
    eligible = scored = matches if np.count_nonzero(matches) >= size else allowed
    if not eligible[others].all():
        scored = eligible.copy()
        scored[others] = True
    scores = search.scores(scored)
    rivals = scores if scored is eligible else scores.of(scores.slots[eligible[scores.slots]])
    lexical = rivals.lexical + MATCH_SCORE * matches.take(rivals.slots).astype(np.float32)
    is_near = dict.fromkeys([*_best(snapshot, rivals.slots, lexical, size).tolist(), *others.tolist()], False)
    is_near |= dict.fromkeys(near.tolist(), True)
    slots = np.array(list(is_near), np.intp)
    return Found(
        snapshot.records(slots),
        scores.of(slots).bm25,
        np.array(list(is_near.values()), bool),
        lambda at: snapshot.documents(slots[at : at + 1])[0],
    )


def any_match(snapshot: Snapshot, texts: Sequence[TextQuery], scope: Filter) -> list[bool]:
    passing = snapshot.passing(scope)
    searches = (TextSearch(snapshot.collection, text) for text in texts)
    return [bool(search.with_phrases(search.matches() & passing).any()) for search in searches]


def _best(snapshot: Snapshot, slots: Positions, scores: Floats, size: int) -> Positions:
    """Ties by id. No score is below 0."""
    if len(slots) <= size:
        return slots
    contenders = (scores >= np.partition(scores, -size)[-size]).nonzero()[0]
    slots = slots.take(contenders)
    best: Positions = slots[lowest(order_keys(score_places(scores[contenders]), snapshot.id_ranks[slots]), size)]
    return best


def _nearest(snapshot: Snapshot, vector: Floats, size: int, among: Mask) -> Positions:
    query = np.ascontiguousarray(vector, np.float32)
    slots, cosines = [np.zeros(0, np.intp)], [np.zeros(0, np.float32)]
    for first, vectors in snapshot.vectors:
        documents = vectors.around(query, size, among[first : first + len(vectors)])
        slots.append(first + documents)
        cosines.append(vectors.cosines(query, documents))
    return _best(snapshot, np.concatenate(slots), np.maximum(np.concatenate(cosines) + 1, 0), size)
