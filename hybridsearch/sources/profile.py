"""What each column holds, counted over every row in bounded memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, Self

from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import VARIANTS, Document
from hybridsearch.sources.dates import DATE, SERIALS, parse_date
from hybridsearch.sources.limits import MAX_COLUMNS, MAX_DEPTH
from hybridsearch.sources.names import role
from hybridsearch.sources.numbers import MONEY, NUMBER, parse_number
from hybridsearch.sources.values import BOOLEANS

_DISTINCT_SAMPLE = 2_000
_PENDING_STRINGS = 16_000
_PENDING_CHARS = 100  # longer strings seldom repeat, and would fill memory
_SHORT_CHARS = 48  # a longer string is no number, date or flag
_WORDS = re.compile(
    rf"(?P<flags>{'|'.join(BOOLEANS)}|in.?stock|out.?of.?stock)|(?P<nulls>n/?a|nan|null|none|-+|[–—?]|-?inf(inity)?|#[a-z/0]+[!?]?)",
    re.I,
)
_PADDED = re.compile(r"0\d+|\d{16,}")
_JSON_LIST = re.compile(r"\0\[[]'\"]")
_URL = re.compile(r"\0(?:https?:)?//")


@dataclass(slots=True)
class Column:
    """Counts of values. An item of a list is a value."""

    values: int = 0
    # Typed values.
    booleans: int = 0
    numbers: int = 0
    objects: int = 0
    lists: int = 0
    longest_list: int = 0
    structures: int = 0  # objects or lists inside a list
    # Strings.
    strings: int = 0
    chars: int = 0
    spaces: int = 0
    urls: int = 0
    steps: int = 0  # of paths
    json_lists: int = 0
    kinds: Counter[str] = field(default_factory=Counter)  # flags, nulls, dates, padded, binary, serials, fractions
    units: Counter[str] = field(default_factory=Counter)  # of the strings that are numbers
    votes: Counter[str] = field(default_factory=Counter)  # for a notation, by the strings that can only be read in it
    sampled: int = 0
    distinct: set[str] = field(default_factory=set)  # among the first `sampled` strings
    variant: bool = False
    _pending: Counter[str] = field(default_factory=Counter)  # so that a repeated string is examined once

    def add_strings(self, strings: list[str]) -> None:
        self._pending.update(strings)
        if len(self._pending) > _PENDING_STRINGS or max(map(len, strings[:8]), default=0) > _PENDING_CHARS:
            self.settle()

    def settle(self) -> None:
        """Examine the strings that are pending."""
        counts, self._pending = self._pending, Counter()
        for text in [text for text in counts if text != text.strip()]:
            counts[text.strip()] += counts.pop(text)
        del counts[""]
        total = counts.total()
        self.values += total
        self.strings += total
        if self.sampled < _DISTINCT_SAMPLE:
            self.sampled += total
            self.distinct.update(text[:_SHORT_CHARS] for text in counts)
        for count, texts in groupby(sorted(counts, key=counts.__getitem__), key=counts.__getitem__):
            self._add_words("\0" + "\0".join(texts), count)
        short = [text for text in counts if len(text) <= _SHORT_CHARS]
        for found in filter(None, map(_WORDS.fullmatch, short)):
            self.kinds["flags" if found["flags"] else "nulls"] += counts[found[0]]
        for text in filter(NUMBER.fullmatch, short):
            self._add_number(text, counts[text])
        for text in filter(DATE.fullmatch, short):
            if date := parse_date(text):
                self.kinds["dates"] += counts[text]
                if None in date:
                    self.votes["day-first" if date.day_first else "month-first"] += counts[text]

    def _add_words(self, joined: str, count: int) -> None:
        """Strings that each occur `count` times, each after a NUL. One long string is quicker to scan than many."""
        self.chars += count * (len(joined) - joined.count("\0"))
        self.spaces += count * joined.count(" ")
        self.urls += count * len(_URL.findall(joined)) if "/" in joined else 0
        self.json_lists += count * len(_JSON_LIST.findall(joined))
        self.steps += count * (sum(map(joined.count, (">", "›", "»", "&gt;"))) - sum(map(joined.count, ("<", "&lt;"))))

    def _add_number(self, text: str, count: int) -> None:
        if (number := parse_number(text)) is None:
            return
        point, comma, unit = number
        self.units[unit] += count
        if point is None or comma is None:
            self.votes["," if point is None else "."] += count
            self.kinds["fractions"] += count
        elif point != comma:
            if unit == MONEY and "," in text and not text[-1].isalpha():  # $1,299 has no tenths of a cent
                self.votes["."] += count
        elif not unit:
            if _PADDED.fullmatch(text):
                self.kinds["padded"] += count
            elif point in (0, 1):
                self.kinds["binary"] += count
            elif isinstance(point, int) and point in SERIALS:
                self.kinds["serials"] += count


class Profile:
    """The columns of records, by dotted name. It does not look inside the objects named in `opaque`."""

    def __init__(self, opaque: Collection[str]) -> None:
        self.columns: defaultdict[str, Column] = defaultdict(Column)
        self.rows = 0
        self._opaque = opaque

    def add(self, records: Sequence[Document]) -> None:
        self.rows += len(records)
        self._add(records, "", variant=False, depth=1)

    def settled(self) -> Self:
        """Call this after the last records, and before reading the counts."""
        for column in self.columns.values():
            column.settle()
        return self

    def _add(self, records: Sequence[Document], prefix: str, *, variant: bool, depth: int) -> None:
        keys = dict.fromkeys(chain.from_iterable(records))
        if len(self.columns.keys() | {prefix + key for key in keys}) > MAX_COLUMNS:
            raise too_many_fields(MAX_COLUMNS, prefix)
        for key in keys:
            name, values = prefix + key, [record[key] for record in records if key in record]
            if name == VARIANTS and not variant:
                variants = [item for value in values if is_variant_list(value) for item in value]
                self._add(variants, "", variant=True, depth=depth + 2)
                name, values = moved(name), [value for value in values if not is_variant_list(value)]
                if not any(values):
                    continue
            elif variant and name in ("id", VARIANTS):
                continue
            column = self.columns[name]
            self._add_values(name, column, values, variant=variant, depth=depth)
            column.variant |= variant and any(value not in (None, "", []) for value in values)

    def _add_values(self, name: str, column: Column, values: list[Any], *, variant: bool, depth: int) -> None:
        if set(map(type, values)) == {str}:
            return column.add_strings(values)
        kinds: defaultdict[type, list[Any]] = defaultdict(list)
        for value in values:
            kinds[type(value)].append(value)
        for items in kinds[list]:
            column.lists += 1
            column.longest_list = max(column.longest_list, len(items))
            for item in items:
                kinds[tuple if isinstance(item, dict | list) else type(item)].append(item)
        objects = list(filter(None, kinds[dict]))
        if name in self._opaque or role(name) == "private":
            kinds[tuple] += objects
        elif objects and depth < MAX_DEPTH:
            column.objects += len(objects)
            self._add(objects, f"{name}.", variant=variant, depth=depth + 1)
        numbers = len(kinds[int]) + len(kinds[float])
        column.booleans += len(kinds[bool])
        column.numbers += numbers
        column.structures += len(kinds[tuple])
        column.values += len(kinds[bool]) + numbers + len(kinds[tuple])
        return column.add_strings(kinds[str])


def is_variant_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def moved(name: str) -> str:
    """The field for a column that has a reserved name without its meaning."""
    return f"source_{name}"


def too_many_fields(limit: int, prefix: str = "") -> InputError:
    example = prefix.rstrip(".") or "NAME"
    return InputError(
        f"the catalogue has more than {limit:,} fields; drop some columns, or keep an object whole with "
        f'fields."{example}".type = "stored" in the config'
    )
