"""A location as it stood at one moment. A search uses one from start to end, so it never mixes generations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from os import PathLike
from typing import Any

import numpy as np
import orjson

from hybridsearch.encoders import Encoder, EntityTagger, open_encoder
from hybridsearch.model.config import Experiment, SearchSettings
from hybridsearch.model.errors import EncoderError, RankerError, hint
from hybridsearch.model.plugins import load_plugin
from hybridsearch.model.rules import Rules
from hybridsearch.planning.completion import Completer
from hybridsearch.planning.intents import IntentRule, check_modes
from hybridsearch.planning.reader import QueryReader
from hybridsearch.ranking.boosted import BoostedRanker
from hybridsearch.ranking.features import Feature, available_features
from hybridsearch.ranking.features.scores import cosine_name
from hybridsearch.ranking.fusion import FUSION, Ranker
from hybridsearch.ranking.rulebook import Rulebook
from hybridsearch.store import precomputed
from hybridsearch.store.head import Head
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.store.precomputed import Precomputed
from hybridsearch.store.store import Store

RankerChoice = Ranker | Experiment | str | None


@dataclass(frozen=True, slots=True)
class Overrides:
    """What the caller brings in place of, or beside, what the location holds."""

    features: Sequence[Feature] = ()
    intents: Sequence[IntentRule] = ()
    ranker: RankerChoice = None
    encoder: Encoder | str | PathLike[str] | None = None
    settings: SearchSettings = field(default_factory=SearchSettings)  # only the keys that were set count


class Snapshot:
    """Loading one takes from `last` whatever has not changed. `notes` says what is stored but cannot be used."""

    def __init__(self, store: Store, head: Head, overrides: Overrides, last: Snapshot | None = None) -> None:
        self.store, self.head, self.overrides = store, head, overrides
        self._parts: dict[tuple[object, ...], Any] = {}
        self._earlier = last._parts if last else {}
        self.generation = live = store.live(head)
        self.settings = head.search.overlaid(overrides.settings)

        self.manifest = self._part(("manifest", live.manifest), partial(store.manifest, live))
        self.manifest.check_analyser()
        self.schema = self.manifest.catalogue
        self.weights = np.array([self.schema.fields[name].weight for name in self.schema.searched], np.float32)
        self.index = self._part(
            ("index", live.name), partial(store.backend.open_index, live.name, self.manifest.layout)
        )
        self.encoders = self._part(("encoders", live.manifest), self._open_encoders)
        self.towers = self._part(("towers", self.manifest.tower), partial(store.towers, self.manifest))

        words, artefacts = (live.manifest, live.lexicon), head.artefacts
        self.lexicon = self._part(("lexicon", words), partial(store.lexicon, live, self.manifest))
        self.reader = self._part(("reader", words, artefacts.get("synonyms"), self.settings.entity_model), self._reader)
        self.completer = self._part(("completer", words), lambda: cache(partial(Completer, self.lexicon, self.reader)))
        self.rulebook = self._part(("rules", words, artefacts.get("rules")), self._rulebook)
        self.precomputed = self._part(("precomputed", artefacts.get(precomputed.ARTEFACT)), self._precomputed)

        self.intents = (*overrides.intents, *(load_plugin("intents", name) for name in self.settings.intents))
        if not self.intents:
            check_modes(self.settings.modes)
        own = [*overrides.features, *(load_plugin("features", name) for name in self.settings.features)]
        self.features = available_features(self.manifest, own, towers=self.towers)
        self.own_features = [feature.name for feature in own]
        self.base_features = [*map(cosine_name, self.encoders), *(f"bm25.{name}" for name in self.schema.searched)]

        self.notes = {"rules": "; ".join(self.rulebook.faults)} if self.rulebook.faults else {}
        self._fitting: dict[str, Ranker] = {FUSION.name: FUSION}
        choice = overrides.ranker or self._serving_ranker()
        self.default_ranker = self.ranker(choice) if isinstance(choice, str) else choice
        self._earlier = {}

    def ranker(self, name: str) -> Ranker:
        """`fusion`, or a stored ranker that fits this generation."""
        if name not in self._fitting:
            stored = {each.name: each.blob for each in self.head.rankers}
            if name not in stored:
                raise RankerError(f"there is no ranker {name[:80]!r}; {hint(name[:80], [FUSION.name, *stored])}")
            read_blob = self.store.backend.read_blob
            ranker = self._part(
                ("ranker", stored[name]), lambda: BoostedRanker.from_bytes(read_blob(stored[name]), read_blob)
            )
            ranker.check_fit(self.manifest, self.features)
            self._fitting[name] = ranker
        return self._fitting[name]

    def active_ranker(self) -> Ranker:
        """The last one promoted that fits. So a rollback of the index brings back the ranker that went with it."""
        return self._active()[0]

    def _active(self) -> tuple[Ranker, str | None]:
        fault = None
        for name in reversed(self.head.promoted):
            try:
                return self.ranker(name), None
            except (RankerError, EncoderError) as error:
                fault = fault or str(error)
        return FUSION, fault

    def _serving_ranker(self) -> Ranker | Experiment:
        if experiment := self.settings.experiment:
            try:
                for name in experiment.rankers:
                    self.ranker(name)
            except (RankerError, EncoderError) as error:
                self.notes["experiment"] = str(error)
            else:
                return experiment
        ranker, fault = self._active()
        self.notes |= {"ranker": fault} if fault else {}
        return ranker

    def _part[T](self, key: tuple[object, ...], load: Callable[[], T]) -> T:
        if key not in self._parts:
            self._parts[key] = self._earlier[key] if key in self._earlier else load()
        part: T = self._parts[key]
        return part

    def _open_encoders(self) -> dict[str, Encoder]:
        given, read_blob = {MAIN_ENCODER: self.overrides.encoder}, self.store.backend.read_blob
        specs = self.manifest.encoders
        return {name: open_encoder(spec, given=given.get(name), read_blob=read_blob) for name, spec in specs.items()}

    def _reader(self) -> QueryReader:
        synonyms = (self.store.artefact(self.head, "synonyms") or b"").decode()
        tagger = EntityTagger.load(model).tag if (model := self.settings.entity_model) else None
        return QueryReader(self.lexicon, synonyms=synonyms, tagger=tagger)

    def _rulebook(self) -> Rulebook:
        stored = self.store.artefact(self.head, "rules")
        return Rulebook(Rules.parse(orjson.loads(stored), origin="rules") if stored else Rules(), self.lexicon)

    def _precomputed(self) -> Precomputed:
        stored = self.store.artefact(self.head, precomputed.ARTEFACT)
        return Precomputed.from_bytes(stored) if stored else Precomputed()
