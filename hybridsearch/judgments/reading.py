"""From a file's rows to `Judgments`: rows are joined into queries, and labels become gains."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hybridsearch.judgments.formats import read_rows
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.judgments.rows import Row, number
from hybridsearch.judgments.splits import SPLITS, normal_query
from hybridsearch.model.errors import ConfigError, InputError

Gains = str | Mapping[Any, float]

_ESCI = {"exact": 3, "substitute": 2, "complement": 1, "irrelevant": 0}
_WANDS = {"exact": 2, "partial": 1, "irrelevant": 0}
_LETTERS = {name[0]: name for name in _ESCI}
_MAX_EXPONENT = 31
_MAX_SOURCES = 3  # that the description of the gains names
_ABOUT_QUERY = ("unjudged_weight", "count", "time", "split", "context")


def read_judgments(path: str | Path, *, split: str | None = None, gains: Gains = "linear") -> Judgments:
    """Reads a BEIR folder, TREC qrels, ESCI, WANDS, OpenSearch's judgment JSON or a query,id,grade table.

    split  "train", "dev" or "test": the file's own, or else by time or by a hash of the query. None or "all" for all.
    gains  "linear" (the grade), "exponential" (2^grade - 1), or each label's gain, as in {"exact": 1, "partial": 0.1}.
    """
    rows = read_rows(Path(path))
    if not rows:
        raise InputError(f"{path} holds no judgments; expected rows of query, id and grade")
    gain_of, description = _gains({row.label: row.where for row in reversed(rows)}, gains)
    if sources := " and ".join(list(dict.fromkeys(row.gains for row in rows if row.gains))[:_MAX_SOURCES]):
        description = sources if description == "linear" else f"{description} of {sources}"

    # A row that has only a text, or only an id, joins the query that has both.
    keys = {text: normal_query(text) for text in {row.query for row in rows}}
    ids = {keys[row.query]: row.query_id for row in reversed(rows) if row.query_id}
    pairs: dict[tuple[str, str], Row] = {}
    texts: dict[str, str] = {}
    for row in rows:
        query_id = row.query_id or ids.get(keys[row.query], keys[row.query])
        texts[query_id] = texts.get(query_id) or row.query
        if old := pairs.get((query_id, row.id)):  # a new grade leaves what the old row said about the query
            kept = {name: getattr(old, name) for name in _ABOUT_QUERY if getattr(row, name) is None}
            row = replace(row, **kept)
        pairs[query_id, row.id] = row

    judgments = Judgments({}, {}, gains=description)
    for (query_id, id), row in pairs.items():
        judgments.queries[query_id] = texts[query_id]
        judgments.grades.setdefault(query_id, {})[id] = gain_of[row.label]
        _add_extras(judgments, query_id, row)
    return judgments.split(split)


def _add_extras(judgments: Judgments, query_id: str, row: Row) -> None:
    if row.weight is not None:
        judgments.weights.setdefault(query_id, {})[row.id] = row.weight
    if row.unjudged_weight is not None:
        judgments.unjudged[query_id] = row.unjudged_weight
    if row.count is not None:
        judgments.counts[query_id] = row.count
    if row.time is not None:
        judgments.times[query_id] = max(row.time, judgments.times.get(query_id, row.time))
    if row.context is not None:
        judgments.contexts[query_id] = row.context
    if row.split is not None:  # a query with any row held out is held out whole
        judgments.splits[query_id] = max(row.split, judgments.splits.get(query_id, row.split), key=SPLITS.index)


def _gains(labels: Mapping[str, str], gains: Gains) -> tuple[dict[str, float], str]:
    """Each label's gain, and a description. `labels` says where each was first seen."""
    plain = {label: _plain_label(label) for label in labels}
    table: dict[str | float, float]
    if not isinstance(gains, str):
        table = {_plain_label(str(label)): float(gain) for label, gain in gains.items()}
        if not all(0 <= gain < float("inf") for gain in table.values()):
            raise ConfigError(f"the gains are {dict(gains)}; each must be a finite number, 0 or more")
        listed, expected = table, f"one of the gains given ({', '.join(map(str, gains))})"
    elif gains in ("linear", "exponential"):
        scale = _WANDS if "partial" in plain.values() else _ESCI
        table = {name: float(grade) for name, grade in scale.items()}
        # TREC marks spam with a negative grade, which trec_eval counts as no gain.
        table |= {label: max(label, 0.0) for label in plain.values() if isinstance(label, float)}
        if gains == "exponential":
            if (top := max(table.values())) > _MAX_EXPONENT:
                raise ConfigError(f"exponential gains take grades up to {_MAX_EXPONENT}, not {top:g}; use linear ones")
            table = {label: 2**grade - 1 for label, grade in table.items()}
        listed = {name: table[name] for name in scale} if scale.keys() & set(plain.values()) else {}
        expected = "a number, or a label of ESCI or WANDS"
    else:
        raise ConfigError(f"unknown gains {gains!r}; use 'linear', 'exponential' or a mapping of label to gain")
    for label, where in labels.items():
        if plain[label] not in table:
            raise InputError(f"{where}: the grade is {label[:40]!r}; expected {expected}. Correct it or give it a gain")
    spelled = ", ".join(f"{label if isinstance(label, str) else f'{label:g}'}={listed[label]:g}" for label in listed)
    description = spelled if not isinstance(gains, str) else f"{gains} ({spelled})" if spelled else gains
    return {label: table[plain[label]] for label in labels}, description


def _plain_label(label: str) -> str | float:
    value, name = number(label), label.strip().casefold()
    return _LETTERS.get(name, name) if value is None else value
