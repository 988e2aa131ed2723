"""A search's arguments, checked against the schema."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any, TypedDict

import numpy as np

from hybridsearch.backends.requests import MAX_DEPTH, Sort
from hybridsearch.model.config import Mode
from hybridsearch.model.errors import QueryError, hint
from hybridsearch.model.filter import EVERYTHING, Filter, Range, all_of, filter_value, parse_filter
from hybridsearch.model.schema import Schema
from hybridsearch.search.snapshot import RankerChoice
from hybridsearch.store.lexicon import Lexicon

MAX_FACETS = 20
MAX_RANGES = 50

Filters = Mapping[str, Any]
Facets = Sequence[str] | Mapping[str, Sequence[float] | None]


class SearchOptions(TypedDict, total=False):
    """
    size, offset   The page: 10 hits from 0, unless told otherwise.
    filters        The scope, applied before retrieval: `{"store": "leeds", "price": {"lte": 200}}`.
    refine         The shopper's ticked facets, in the same form. They narrow the matches without changing them.
    facets         Fields to count: `["brand"]`, or `{"brand": None, "price": [50, 100]}` for ranges.
    sort           A field, with `-` before it for falling order.
    collapse       A field; only the first hit for each of its values is shown.
    highlight      Fills `hit.highlights`.
    mode           `lexical` or `hybrid`, in place of the planner's choice.
    ranker         A stored ranker's name, `fusion`, a `Ranker` or an `Experiment`.
    context        The caller's signals, for features, logs and experiments.
    infer_filters  False leaves a price phrase as words.
    timeout_s      In place of the searcher's.
    """

    size: int
    offset: int
    filters: Filters | None
    refine: Filters | None
    facets: Facets | None
    sort: str | None
    collapse: str | None
    highlight: bool
    mode: Mode | None
    ranker: RankerChoice
    context: Mapping[str, Any] | None
    infer_filters: bool
    timeout_s: float | None


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    size: int = 10
    offset: int = 0
    filter: Filter = EVERYTHING
    refine: Mapping[str, Filter] = field(default_factory=dict)
    facets: Mapping[str, str] = field(default_factory=dict)  # the caller's name for each column
    ranges: Mapping[str, Mapping[str, Range]] = field(default_factory=dict)  # by column, then by label
    sort: Sort | None = None
    collapse: str | None = None
    highlight: bool = False
    mode: Mode | None = None
    ranker: RankerChoice = None
    context: Mapping[str, Any] = field(default_factory=dict)
    infer_filters: bool = True


def parse_request(text: str, options: SearchOptions, lexicon: Lexicon) -> Request:
    schema = lexicon.schema
    for name in options.keys() - SearchOptions.__optional_keys__:
        raise _UnknownArgumentError(f"unknown argument {name!r}; {hint(name, SearchOptions.__annotations__)}")
    size, offset = whole_number("size", options.get("size", 10)), whole_number("offset", options.get("offset", 0))
    if offset + size > MAX_DEPTH:
        raise QueryError(f"offset + size is {offset + size:,} and the limit is {MAX_DEPTH:,}; narrow the search")
    if (mode := options.get("mode")) not in (None, "lexical", "hybrid"):
        raise QueryError(f"unknown mode {mode!r}; choose lexical or hybrid")
    if not isinstance(context := options.get("context") or {}, Mapping):
        raise QueryError(f"context is a mapping, not {type(context).__name__}")
    facets, ranges = _facets(options.get("facets") or (), schema)
    return Request(
        text=text,
        size=size,
        offset=offset,
        filter=lexicon.filter(options.get("filters")),
        refine=_refine(options.get("refine"), lexicon),
        facets=facets,
        ranges=ranges,
        sort=_sort(options.get("sort"), schema),
        collapse=_collapse(options.get("collapse"), schema),
        highlight=options.get("highlight", False),
        mode=mode,
        ranker=options.get("ranker"),
        context=context,
        infer_filters=options.get("infer_filters", True),
    )


def whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 0:
        raise QueryError(f"{name} is a whole number from 0, not {value!r}")
    return int(value)


def id_list(ids: Iterable[str], *, limit: int) -> list[str]:
    """Each id once, as a string."""
    if not isinstance(ids, Iterable) or isinstance(ids, str | bytes) or len(ids := [*islice(ids, limit + 1)]) > limit:
        raise QueryError(f"ids is a list of at most {limit:,} strings")
    return list(dict.fromkeys(str(id).encode(errors="replace").decode() for id in ids))


class _UnknownArgumentError(QueryError, TypeError):
    """A `TypeError` too, as from any other Python function."""


def _refine(spec: Filters | None, lexicon: Lexicon) -> dict[str, Filter]:
    parse_filter(spec, lexicon.schema)  # the limits hold for the whole
    refine: dict[str, Filter] = {}
    for key, value in (spec or {}).items():
        if not isinstance(value, Collection) or isinstance(value, str) or len(value):  # unless nothing is ticked
            name = key if key.startswith("$") else lexicon.schema.column(key, use="refine")
            refine[name] = all_of([refine.get(name, EVERYTHING), lexicon.filter({key: value})])
    return refine


def _sort(spec: str | None, schema: Schema) -> Sort | None:
    if spec is None:
        return None
    descending = isinstance(spec, str) and spec.startswith("-")
    return Sort(schema.column(spec[1:] if descending else spec, use="sort"), descending)


def _collapse(spec: str | None, schema: Schema) -> str | None:
    if spec is None:
        return None
    name = schema.column(spec, use="collapse")
    if schema.columns[name].numeric:
        raise QueryError(
            f"cannot collapse on {name!r}, a {schema.columns[name].type} field; index it with --keyword {name}"
        )
    return name


def _facets(spec: Facets, schema: Schema) -> tuple[dict[str, str], dict[str, dict[str, Range]]]:
    if not isinstance(spec, list | tuple | Mapping) or len(spec) > MAX_FACETS:
        raise QueryError(f'facets is a list of at most {MAX_FACETS} fields, such as ["brand"]')
    names, ranges = {}, {}
    for asked in spec:
        column = schema.column(asked, use="facet")
        names[column] = asked
        if isinstance(spec, Mapping) and (edges := spec[asked]) is not None:
            ranges[column] = _ranges(column, edges, schema)
    return names, ranges


def _ranges(column: str, edges: object, schema: Schema) -> dict[str, Range]:
    """`[50, 100]` gives `*-50`, `50-100` and `100-*`. A range holds its lower end and not its upper."""
    field = schema.columns[column]
    if field.type != "number" or not isinstance(edges, list | tuple) or not 0 < len(edges) <= MAX_RANGES:
        raise QueryError(f"a range facet is a number field with 1 to {MAX_RANGES} edges; check {column!r}")
    ends = [-math.inf, *sorted({float(filter_value(column, field, edge)) for edge in edges}), math.inf]
    label = {end: "*" if math.isinf(end) else np.format_float_positional(end, trim="-") for end in ends}
    return {
        f"{label[low]}-{label[high]}": Range(column, low, high if math.isinf(high) else math.nextafter(high, -math.inf))
        for low, high in pairwise(ends)
    }
