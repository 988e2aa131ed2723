"""Which merchandising rules apply to a search."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hybridsearch.model.errors import QueryError
from hybridsearch.model.filter import And, Filter, In, Or, conditions
from hybridsearch.model.query import Query
from hybridsearch.model.rules import Rule, Rules, Sponsor
from hybridsearch.model.schema import PATH_SEPARATOR
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.text.analysis import analyser, fold

_MAX_PINS = 100
_MAX_CONDITIONS = 100  # of the boosts in one search, and of the buries
_MAX_DOUBLINGS = 8  # of all boosts together


@dataclass(frozen=True, slots=True)
class Actions:
    """What the rules that apply ask for. Where only one can win, the first in the file does."""

    pins: tuple[str, ...] = ()
    boosts: tuple[tuple[Filter, float], ...] = ()
    bury: Filter | None = None
    redirect: str | None = None
    sponsor: Sponsor | None = None


NO_ACTIONS = Actions()


@dataclass(frozen=True, slots=True)
class _Compiled:
    number: int
    rule: Rule
    period: tuple[float, float]
    contains: str
    boost: tuple[Filter, float] | None
    bury: Filter | None


class Rulebook:
    """`faults` describes each rule that does not fit the schema. Those are left out."""

    def __init__(self, rules: Rules, lexicon: Lexicon) -> None:
        self.rules, self._schema, self._filter = rules.rule, lexicon.schema, lexicon.filter
        self._tokens = analyser(lexicon.schema.language).tokens
        self._by_key: dict[tuple[str, str], list[_Compiled]] = defaultdict(list)
        self.faults: list[str] = []
        for number, rule in enumerate(rules.rule, 1):
            try:
                compiled = self._compile(number, rule)
            except QueryError as error:
                self.faults.append(f"rule {number}: {error}")
                continue
            if rule.query is not None:
                key = ("query", " ".join(self._tokens(rule.query)))
            elif compiled.contains:
                key = ("word", compiled.contains.split()[0])
            else:
                key = ("category", _category_key(rule.category)) if rule.category else ("always", "")
            self._by_key[key].append(compiled)

    def actions(self, query: Query, scope: Iterable[Filter]) -> Actions:
        if not self._by_key:
            return NO_ACTIONS
        spellings = {" ".join(query.tokens), " ".join(self._tokens(query.raw))}
        named = [*(value for each in scope for value in _required_values(each)), *(e.value for e in query.entities)]
        categories = {key for value in named for key in _ancestors(value)}
        keys = (
            {("always", "")}
            | {("query", text) for text in spellings if text or not query.text}
            | {("category", key) for key in categories}
        )
        keys |= {("word", word) for text in spellings for word in text.split()}
        now = time.time()
        found = [
            each
            for each in sorted((each for key in keys for each in self._by_key.get(key, ())), key=lambda c: c.number)
            if each.period[0] <= now < each.period[1]
            and any(each.contains in f" {text} " for text in spellings)
            and (not each.rule.category or _category_key(each.rule.category) in categories)
        ]
        boosts = [each.boost for each in found if each.boost]
        boosts = boosts[: _fitting(where for where, _ in boosts)]
        power = _MAX_DOUBLINGS / max(sum(abs(math.log2(factor)) for _, factor in boosts), _MAX_DOUBLINGS)
        buries = [each.bury for each in found if each.bury]
        return Actions(
            pins=tuple(dict.fromkeys(id for each in found for id in each.rule.pin))[:_MAX_PINS],
            boosts=tuple((where, factor**power) for where, factor in boosts),
            bury=Or(tuple(buries[: _fitting(buries)])) if buries else None,
            redirect=next((each.rule.redirect for each in found if each.rule.redirect), None),
            sponsor=next((each.rule.sponsor for each in found if each.rule.sponsor), None),
        )

    def _compile(self, number: int, rule: Rule) -> _Compiled:
        for objective in rule.sponsor.blend.keys() - {"bid"} if rule.sponsor else ():
            if self._schema.column(objective, use="blend") != objective or not self._schema.columns[objective].numeric:
                raise QueryError(
                    f"cannot blend on {objective!r}; an objective is 'bid' or a numeric field's exact name"
                )
        contains = self._tokens(rule.contains or "")
        if (rule.contains is not None and not contains) or (rule.query and not self._tokens(rule.query)):
            raise QueryError("its query has no words")
        return _Compiled(
            number,
            rule,
            rule.period,
            contains=f" {' '.join(contains)} " if contains else "",
            boost=(self._filter(rule.boost.where), rule.boost.factor) if rule.boost else None,
            bury=self._filter(rule.bury) if rule.bury else None,
        )


def _required_values(node: Filter) -> Iterator[str]:
    if isinstance(node, And):
        for part in node.parts:
            yield from _required_values(part)
    elif isinstance(node, In):
        yield from (value for value in node.values if isinstance(value, str))


def _category_key(path: str) -> str:
    return PATH_SEPARATOR.join(step.strip() for step in fold(path).split(">"))


def _ancestors(path: str) -> Iterator[str]:
    """`Tools > Drills` is in the categories `Tools`, `Tools > Drills` and `Drills`."""
    steps = _category_key(path).split(PATH_SEPARATOR)
    yield from steps
    yield from (PATH_SEPARATOR.join(steps[:end]) for end in range(2, len(steps) + 1))


def _fitting(filters: Iterable[Filter]) -> int:
    """How many of the filters fit in one request."""
    sizes = [len(conditions(each)) for each in filters]
    return next((at for at in range(len(sizes)) if sum(sizes[: at + 1]) > _MAX_CONDITIONS), len(sizes))
