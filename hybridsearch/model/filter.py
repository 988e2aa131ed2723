"""Filters: what callers write, the tree that backends translate, and what it means."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from numbers import Real
from typing import Any

from hybridsearch.model.columns import Value, Values, column_value
from hybridsearch.model.errors import QueryError, hint
from hybridsearch.model.schema import Field, Schema

MAX_DEPTH = 8
MAX_CONDITIONS = 100
MAX_VALUES = 10_000
_MAX_MAPPINGS = MAX_DEPTH * MAX_CONDITIONS  # an empty one is no condition, and still takes time

_BOUNDS = ("gt", "gte", "lt", "lte")
_BUCKET = re.compile(r"(\*|-?[\d.]+)-(\*|-?[\d.]+)")  # a range facet's label, which a caller may send back
_BOOLEANS = {"true": 1, "false": 0, "1": 1, "0": 0}


@dataclass(frozen=True, slots=True)
class In:
    """Some value of the column is one of `values`. With no values, nothing passes."""

    field: str
    values: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Range:
    """Some value of a numeric column lies in `low <= value <= high`. An open end is infinite."""

    field: str
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, slots=True)
class Exists:
    field: str


@dataclass(frozen=True, slots=True)
class And:
    """With no parts, everything passes."""

    parts: tuple[Filter, ...]


@dataclass(frozen=True, slots=True)
class Or:
    """With no parts, nothing passes."""

    parts: tuple[Filter, ...]


@dataclass(frozen=True, slots=True)
class Not:
    part: Filter


Filter = In | Range | Exists | And | Or | Not
EVERYTHING = And(())


def all_of(filters: Iterable[Filter]) -> Filter:
    parts = [part for each in filters for part in (each.parts if isinstance(each, And) else (each,))]
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def conditions(node: Filter) -> list[In | Range | Exists]:
    """The tree's leaves."""
    if isinstance(node, And | Or):
        return [leaf for part in node.parts for leaf in conditions(part)]
    return conditions(node.part) if isinstance(node, Not) else [node]


def with_values(node: Filter, change: Callable[[In], tuple[Value, ...]]) -> Filter:
    """The same tree, with other values in each `In`."""
    if isinstance(node, And | Or):
        return type(node)(tuple(with_values(part, change) for part in node.parts))
    if isinstance(node, Not):
        return Not(with_values(node.part, change))
    return In(node.field, change(node)) if isinstance(node, In) else node


def passes(node: Filter, values: Values) -> bool:
    match node:
        case In(field, wanted):
            return any(value in wanted for value in values.get(field, ()))
        case Range(field, low, high):
            return any(low <= value <= high for value in values.get(field, ()))
        case Exists(field):
            return field in values
        case And(parts):
            return all(passes(part, values) for part in parts)
        case Or(parts):
            return any(passes(part, values) for part in parts)
        case Not(part):
            return not passes(part, values)


def parse_filter(spec: Mapping[str, Any] | None, schema: Schema) -> Filter:
    """Read `{"brand": ["a", "b"], "price": {"lte": 200}, "$not": {...}}`. Nothing unknown is ignored."""
    if spec is None:
        return EVERYTHING
    return _parse(spec, schema, 1, count())


def _parse(spec: object, schema: Schema, depth: int, mappings: Iterator[int]) -> Filter:
    if next(mappings) > _MAX_MAPPINGS:
        raise _too_many_conditions()
    if not isinstance(spec, Mapping):
        raise QueryError(f'a filter is a mapping such as {{"brand": "Makita"}}, not {type(spec).__name__}')
    if depth > MAX_DEPTH:
        raise QueryError(f"the filter nests deeper than {MAX_DEPTH} levels; flatten it")
    parts: list[Filter] = []
    for key, value in spec.items():
        if key in ("$and", "$or"):
            if not isinstance(value, list | tuple) or len(value) > MAX_CONDITIONS:
                raise QueryError(f"{key} takes a list of at most {MAX_CONDITIONS} filters")
            inner = tuple(_parse(each, schema, depth + 1, mappings) for each in value)
            parts.append(all_of(inner) if key == "$and" else Or(inner))
        elif key == "$not":
            parts.append(Not(_parse(value, schema, depth + 1, mappings)))
        elif str(key).startswith("$"):
            raise QueryError(f"unknown filter operator {key!r}; {hint(key, ('$and', '$or', '$not'))}")
        else:
            name = schema.column(key, use="filter")
            parts.append(_condition(name, schema.columns[name], value))
    if len(conditions(tree := all_of(parts))) > MAX_CONDITIONS:
        raise _too_many_conditions()
    return tree


def _too_many_conditions() -> QueryError:
    return QueryError(f"the filter has too many conditions: the limit is {MAX_CONDITIONS}; use lists of values")


def _condition(name: str, field: Field, spec: object) -> Filter:
    if isinstance(spec, Mapping):
        return _operators(name, field, spec)
    wanted = spec if isinstance(spec, Collection) and not isinstance(spec, str | bytes | range) else [spec]
    if len(wanted) > MAX_VALUES:
        raise QueryError(f"the filter on {name!r} has {len(wanted):,} values and the limit is {MAX_VALUES:,}")
    values: list[Value] = []
    ranges: list[Filter] = []
    for each in wanted:
        if field.type == "number" and isinstance(each, str) and (bucket := _BUCKET.fullmatch(each)):
            ends = {op: end for op, end in zip(("gte", "lt"), bucket.groups(), strict=True) if end != "*"}
            each = ends or {"exists": True}
        if isinstance(each, Mapping):
            ranges.append(_operators(name, field, each))
        else:
            values.append(filter_value(name, field, each))
    return Or((In(name, tuple(values)), *ranges)) if ranges else In(name, tuple(values))


def _operators(name: str, field: Field, spec: Mapping[str, Any]) -> Filter:
    if not spec:
        raise QueryError(f"the filter on {name!r} is empty; give gt, gte, lt, lte or exists")
    low, high = -math.inf, math.inf
    parts: list[Filter] = []
    for operator, operand in spec.items():
        if operator == "exists":
            if not isinstance(operand, bool):
                raise QueryError(f"exists on {name!r} takes true or false, not {operand!r}")
            parts.append(Exists(name) if operand else Not(Exists(name)))
        elif operator not in _BOUNDS:
            raise QueryError(f"unknown operator {operator!r} on {name!r}; {hint(str(operator), (*_BOUNDS, 'exists'))}")
        elif not field.numeric:
            raise QueryError(f"{operator} needs a number or date field, and {name!r} is a {field.type} field")
        elif not (isinstance(operand, float) and operand == (-math.inf if operator.startswith("g") else math.inf)):
            bound = float(filter_value(name, field, operand))
            if operator.startswith("g"):
                low = max(low, math.nextafter(bound, math.inf) if operator == "gt" else bound)
            else:
                high = min(high, math.nextafter(bound, -math.inf) if operator == "lt" else bound)
    if spec.keys() - {"exists"}:
        parts.append(Range(name, low, high))
    return all_of(parts)


def filter_value(name: str, field: Field, value: object) -> Value:
    """A caller's value as the column holds it."""
    if value is None:
        raise QueryError(f'the filter on {name!r} has no value; to find missing ones, use {{"exists": false}}')
    try:
        if field.numeric or (isinstance(value, str | Real) and not isinstance(value, bool)):
            held = column_value(field, _BOOLEANS[str(value).lower()] if field.type == "boolean" else value)
            if isinstance(held, str):
                return held.encode().decode()  # refuses a lone surrogate, which JSON cannot carry
            if abs(held) < 1e300:
                return held
    except KeyError, TypeError, ValueError, OverflowError:
        pass
    raise QueryError(f"{name!r} is a {field.type} field and cannot be compared with {repr(value)[:80]}")
