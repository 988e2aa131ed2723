"""The first half of a search: read the query, plan, retrieve, and decide what matches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from heapq import nlargest

import numpy as np

from hybridsearch.backends.requests import PageRequest
from hybridsearch.model.arrays import Mask
from hybridsearch.model.filter import Filter, all_of, conditions
from hybridsearch.model.plan import Plan
from hybridsearch.model.schema import Document
from hybridsearch.planning.intents import fall_back, make_plan
from hybridsearch.ranking.candidates import Candidates
from hybridsearch.ranking.rulebook import NO_ACTIONS, Actions
from hybridsearch.search.clock import Clock
from hybridsearch.search.matches import cut_off, is_gibberish
from hybridsearch.search.request import Request
from hybridsearch.search.retrieval import QueryVectors, Retriever
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store.manifest import MAIN_ENCODER

_MAX_BIDDERS = 1000  # the highest, when browsing


@dataclass(frozen=True, slots=True)
class Window:
    plan: Plan
    scope: Filter  # the caller's filters and the plan's
    actions: Actions
    retriever: Retriever
    candidates: Candidates
    matched: Mask
    shown: Mask  # passes the refinement; only known where reserved slots need it
    gibberish: bool
    has_all_matches: bool
    document: Callable[[str], Document] | None  # by id, if the documents came along


def open_window(snapshot: Snapshot, request: Request, clock: Clock, *, include: Sequence[str] | None = None) -> Window:
    """With `include`, no merchandising rule applies, and those documents are candidates if they pass the filters."""
    schema = snapshot.schema
    on_variants = any(schema.columns[leaf.field].variant for leaf in conditions(request.filter))
    query = snapshot.reader.read(request.text, infer_filters=request.infer_filters, variants_filtered=on_variants)
    planning = partial(make_plan, query, snapshot.intents, snapshot.settings.modes, request.mode)
    plan = clock.require("intent rule", planning) if snapshot.intents else planning()
    if plan.filters and not request.infer_filters:
        plan = replace(plan, filters={})
    scope = all_of([request.filter, snapshot.lexicon.filter(plan.filters)]) if plan.filters else request.filter
    # A pin is a match. So under a query a refinement triggers no rule, or ticking a facet would change its count.
    triggers = [scope, *(() if query.text else request.refine.values())]
    actions = snapshot.rulebook.actions(query, triggers) if include is None else NO_ACTIONS
    head, bidders = (
        ([], []) if query.text or request.sort else _round_the_slots(snapshot, request, scope, actions, clock)
    )
    include = include or list(dict.fromkeys([*actions.pins, *head, *bidders]))
    unrelated = snapshot.manifest.encoders[MAIN_ENCODER].unrelated_cosine
    clock.lap("plan")

    retriever = Retriever(snapshot, request, query, plan, QueryVectors(snapshot, query.text, clock), clock)
    plain = bool(query.text) and is_plain(request)
    found = retriever.window(scope, include, whole_page=plain)
    matched = np.isin(found.candidates.ids, head) if head else cut_off(found.candidates, plan, unrelated)
    if plan.mode == "lexical" and query.text and not request.mode and not matched.any():
        wider, plan = fall_back(query, plan)
        retriever = replace(retriever, plan=plan, query=wider)
        found = retriever.window(scope, include, whole_page=plain)
        matched = cut_off(found.candidates, plan, unrelated)
    candidates = found.candidates
    if plan.did_you_mean and len(query.lexical.identifiers) == 1 and candidates.identified.any():
        plan = replace(plan, did_you_mean=None)  # it was a SKU, and spelt right
    gibberish = is_gibberish(candidates, unrelated)

    shown = np.ones(len(candidates), bool)
    check = candidates.ids if actions.sponsor else ()
    more_matches = not found.has_all_matches and not request.sort
    if request.refine and (check or more_matches):
        candidates, shown = retriever.with_refined(candidates, all_of([scope, *request.refine.values()]), check)
        matched = np.concatenate([matched, np.ones(len(candidates) - len(matched), bool)])
    matched &= not gibberish
    clock.lap("match")
    has_all_matches = bool(query.text) and found.has_all_matches
    return Window(
        plan, scope, actions, retriever, candidates, matched, shown, gibberish, has_all_matches, found.document
    )


def is_plain(request: Request) -> bool:
    """Whether the page is simply a slice of the ranked list."""
    return not (request.facets or request.refine or request.sort or request.collapse)


def _round_the_slots(
    snapshot: Snapshot, request: Request, scope: Filter, actions: Actions, clock: Clock
) -> tuple[list[str], list[str]]:
    """Browsing retrieves nothing, so sponsorship asks for the list's head, to count slots in, and for the bidders."""
    if not (sponsor := actions.sponsor):
        return [], []
    bidders = nlargest(_MAX_BIDDERS, sponsor.bids, key=sponsor.bids.__getitem__)
    if not sponsor.slots:
        return [], bidders
    page = snapshot.index.page(
        PageRequest(
            None,
            size=min(max(sponsor.slots), snapshot.settings.window),
            filter=all_of([scope, *request.refine.values()]),
            boosts=actions.boosts,
            bury=actions.bury,
            collapse=request.collapse,
            timeout_s=clock.left_s(),
        )
    )
    return [document["id"] for document in page.documents], bidders
