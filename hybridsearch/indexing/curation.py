"""Synonyms and merchandising rules: checked against the live index, then stored for searchers to pick up."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from hybridsearch.model.config import read_toml
from hybridsearch.model.errors import ConfigError
from hybridsearch.model.rules import Rules
from hybridsearch.planning.synonyms import MAX_CHARS, Synonyms
from hybridsearch.ranking.rulebook import Rulebook
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.store import Store
from hybridsearch.text.analysis import analyser
from hybridsearch.text.tables import open_text

SynonymsLike = PathLike[str] | str | Sequence[str]
RulesLike = PathLike[str] | str | Sequence[Mapping[str, Any]]


def set_synonyms(store: Store, synonyms: SynonymsLike) -> int:
    """Returns how many terms have synonyms."""
    if isinstance(synonyms, str | PathLike):
        with open_text(Path(synonyms)) as file:
            text = file.read(MAX_CHARS + 1)
    else:
        text = "\n".join(synonyms)
    schema = store.manifest(store.live(store.head())).catalogue
    count = len(Synonyms(text, analyser(schema.language)))
    store.set_artefact("synonyms", text.encode())
    return count


def set_rules(store: Store, rules: RulesLike) -> int:
    """Returns how many rules there are."""
    if isinstance(rules, str | PathLike):
        parsed = Rules.parse(read_toml(Path(rules)), origin=str(rules))
    else:
        parsed = Rules.parse({"rule": rules}, origin="rules")
    if faults := Rulebook(parsed, Lexicon(store.manifest(store.live(store.head())).catalogue, "")).faults:
        raise ConfigError(faults[0])
    store.set_artefact("rules", parsed.model_dump_json(exclude_defaults=True).encode())
    return len(parsed.rule)
