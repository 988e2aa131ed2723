"""Intent rules. The first that recognises a query decides whether kNN takes part, and says why."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from hybridsearch.model.config import Mode
from hybridsearch.model.errors import ConfigError, hint
from hybridsearch.model.plan import Plan
from hybridsearch.model.query import Query
from hybridsearch.text.analysis import UNITS, start_key


@dataclass(frozen=True, slots=True)
class Intent:
    name: str
    mode: Mode
    reason: str
    filters: Mapping[str, Any] = field(default_factory=dict)  # added to the caller's


class IntentRule(Protocol):
    def __call__(self, query: Query, /) -> Intent | None:
        """The query's intent, or None to leave it to the next rule."""


def browse(query: Query) -> Intent | None:
    return None if query.text else Intent("browse", "lexical", "there are no words to search for")


def phrase(query: Query) -> Intent | None:
    return Intent("phrase", "lexical", "a quoted phrase must be found as it is") if query.lexical.phrases else None


def identifier(query: Query) -> Intent | None:
    """One chunk with a digit in it (`B-17`, `741360637481`), or a few short ones (`DCD 771 C2`), that is no size."""
    letters = [word for word in query.words if word.isalpha()]
    digits = sum(map(str.isdigit, query.text))
    if not digits or (letters and all(word in UNITS or word == "x" for word in letters)):
        return None
    one_chunk = " " not in query.text and not re.search(r"[^\W\d]{6}", query.text)
    if one_chunk or (digits >= 3 and len(query.words) <= 5 and sum(map(len, letters)) <= 4 and not _spelt(letters)):
        return Intent("identifier", "lexical", "it looks like a SKU, model number or barcode, which has no neighbours")
    return None


def _spelt(letters: list[str]) -> bool:
    return any(len(word) > 2 and re.search("[aeiouy]", word) for word in letters)


def entity(query: Query) -> Intent | None:
    if not query.names:
        return None
    named = ", ".join(f"{each.field} {each.value!r}" for each in query.entities[:3])
    return Intent("entity", "lexical", f"it names {named}, so a mere semantic neighbour would be a wrong answer")


BUILT_IN: tuple[IntentRule, ...] = (browse, phrase, identifier, entity)
DESCRIPTIVE = Intent("descriptive", "hybrid", "it describes something, which documents may put in other words")
INTENT_NAMES = ("browse", "phrase", "identifier", "entity", "descriptive")


def check_modes(modes: Mapping[str, Mode]) -> None:
    """For settings with no intent rules but the built-in ones."""
    if unknown := modes.keys() - set(INTENT_NAMES):
        raise ConfigError(f"search.modes: unknown intent {min(unknown)!r}; {hint(min(unknown), INTENT_NAMES)}")


def make_plan(query: Query, rules: Sequence[IntentRule], modes: Mapping[str, Mode], mode: Mode | None) -> Plan:
    """`rules` go before the built-in ones. `modes` is the config's choice by intent, and `mode` the caller's."""
    intent = next(filter(None, (rule(query) for rule in (*rules, *BUILT_IN))), DESCRIPTIVE)
    if not isinstance(intent, Intent) or intent.mode not in ("lexical", "hybrid"):
        raise ConfigError(
            f"an intent rule returned {intent!r}; expected None or Intent(name, 'lexical' or 'hybrid', reason)"
        )
    chosen = (mode or modes.get(intent.name, intent.mode)) if query.text else "lexical"
    reason = intent.reason
    if query.text and (mode or chosen != intent.mode):
        reason = f"{'the caller' if mode else 'the config'} asks for {chosen} mode"
    both = query.filters and intent.filters
    filters = {"$and": [query.filters, intent.filters]} if both else dict(query.filters or intent.filters)
    return Plan(intent.name, chosen, reason, query.text, query.did_you_mean, query.entities, filters)


def fall_back(query: Query, plan: Plan) -> tuple[Query, Plan]:
    """Widen a lexical search that found nothing: kNN joins in, quotes count no more, and a code may be cut short."""
    starts = (start_key(query.text),) if plan.intent == "identifier" else ()
    lexical = replace(query.lexical, phrases=(), identifiers=query.lexical.identifiers + starts)
    reason = f"the lexical plan found nothing, so it fell back to hybrid ({plan.reason})"
    return replace(query, lexical=lexical), replace(plan, mode="hybrid", reason=reason)
