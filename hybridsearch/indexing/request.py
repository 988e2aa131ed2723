"""What a caller asks for, and its input under the location's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hybridsearch.indexing.changes import Slice
from hybridsearch.indexing.encoding import EncoderLike
from hybridsearch.indexing.enrichers import Enrichers, choose_enrichers
from hybridsearch.indexing.report import Progress
from hybridsearch.model.config import Config
from hybridsearch.planning.intents import check_modes
from hybridsearch.sources import Catalogue, Enricher, read_catalogue
from hybridsearch.store.head import Head
from hybridsearch.store.store import Store
from hybridsearch.text.analysis import analyser


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    kind: Literal["sync", "index", "update", "delete"]
    source: Any
    config: Config
    encoder: EncoderLike | None = None
    enrich: Sequence[Enricher] | None = None
    text: Sequence[str] = ()
    keyword: Sequence[str] = ()
    rebuild: bool = False
    allow_mass_delete: bool = False
    slice: Slice | None = None
    progress: Progress = field(default_factory=Progress)

    @property
    def partial(self) -> bool:
        return self.kind in ("update", "delete")


def read(request: Request, store: Store, head: Head) -> tuple[Catalogue, Enrichers]:
    """It writes nothing."""
    live = head.live
    if request.config.search and not (search := head.search.overlaid(request.config.search)).intents:
        check_modes(search.modes)  # stored, it would keep every searcher from starting
    manifest = store.manifest(live) if live else None
    recorded = live.enrichers if live else ()
    enrichers = Enrichers(recorded, [])
    if request.kind != "delete":
        enrichers = choose_enrichers(request.enrich, request.config, recorded, patching=request.partial)
    catalogue = read_catalogue(
        request.source,
        config=request.config,
        known=manifest.catalogue if manifest else None,
        known_id=manifest.id_column if manifest else None,
        text=request.text,
        keyword=request.keyword,
        enrich=enrichers.applied,
        partial=request.partial,
    )
    analyser(catalogue.schema.language)  # refuses an unknown one
    return catalogue, enrichers
