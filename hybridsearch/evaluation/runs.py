r"""Runs, each query's documents in ranked order, and TREC's file for them: `query Q0 document rank score name`.

The format has no quoting, so white space inside an id is written as `\u0020`. Other ids are written as they are.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from hybridsearch.judgments.writing import writing
from hybridsearch.model.errors import InputError
from hybridsearch.text.tables import open_text

Run = dict[str, list[str]]

_UNSAFE = re.compile(r"[\s\ufeff]|\\(?=u[0-9a-f]{4})")
_ESCAPED = re.compile(r"\\u([0-9a-f]{4})")


def write_run(path: str | Path, run: Mapping[str, Sequence[str]], *, name: str = "hybridsearch") -> None:
    """trec_eval orders by score and ignores the rank, so the scores written are whole numbers that strictly fall."""
    tag = _escape(name)
    with writing("the run", path), Path(path).open("w", encoding="utf-8", newline="\n") as file:
        for query_id, ranking in run.items():
            query, ids = _escape(query_id), dict.fromkeys(ranking)
            file.writelines(
                f"{query} Q0 {_escape(id)} {rank} {len(ids) - rank + 1} {tag}\n" for rank, id in enumerate(ids, 1)
            )


def read_run(path: str | Path) -> Run:
    """In trec_eval's order: by falling score, then by falling id."""
    scored: dict[str, list[tuple[float, str]]] = defaultdict(list)
    with open_text(Path(path)) as lines:
        for number, line in enumerate(lines, 1):
            if not (cells := line.split()):
                continue
            try:
                query_id, _, id, _, score, _ = cells
                scored[_unescape(query_id)].append((float(score), id))
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: found {line.strip()[:60]!r}; expected 'query Q0 document rank score name'"
                ) from None
    return {
        query_id: list(dict.fromkeys(_unescape(id) for _, id in sorted(hits, reverse=True)))
        for query_id, hits in scored.items()
    }


def _escape(id: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", id)


def _unescape(id: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), id)
