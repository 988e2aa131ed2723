"""The trained ranker: LambdaMART trees that correct fusion's score, and perhaps a second stage."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import orjson

from hybridsearch.encoders import CrossEncoder, EncoderSpec, same_encoder
from hybridsearch.model.arrays import Floats
from hybridsearch.model.errors import RankerError, safe_reason
from hybridsearch.model.schema import Schema
from hybridsearch.model.settings import Settings
from hybridsearch.ranking import cross_encoding
from hybridsearch.ranking.cross_encoding import SecondStage
from hybridsearch.ranking.features import Feature, FeatureTable, Formula
from hybridsearch.ranking.features.consensus import consensus_columns
from hybridsearch.ranking.features.history import History
from hybridsearch.ranking.features.scores import cosine_name
from hybridsearch.ranking.features.vocabularies import Vocabularies
from hybridsearch.ranking.forest import Forest
from hybridsearch.ranking.fusion import FUSION
from hybridsearch.store.manifest import Manifest

FORMAT = 1
FUSION_WEIGHT = np.float32(0.4)  # the trees start from here, so with little to learn from they stay near fusion


class Recipe(Settings):
    """What a ranker reads, and what those features meant when it was trained."""

    format: int = FORMAT
    name: str
    inputs: tuple[str, ...]  # the trees' columns, in order
    versions: dict[str, int | str]  # of those that the searcher supplies
    catalogue: Schema
    analyser_probe: str
    encoders: dict[str, EncoderSpec]
    vocabularies: Vocabularies
    second_stage: SecondStage | None = None


def add_learned(table: FeatureTable, history: History | None, features: Sequence[Formula]) -> None:
    """Add the columns that only a trained ranker has. Training and serving both call this."""
    candidates = table.candidates
    table.computed |= consensus_columns(candidates, FUSION.score(table))
    table.computed |= history.columns(candidates, table["fusion"]) if history else {}
    for feature in features:
        table.put(feature.name, feature(candidates))


@dataclass(frozen=True)
class BoostedRanker:
    recipe: Recipe
    forest: Forest
    history: History | None = None
    cross_encoder: CrossEncoder | None = None

    @property
    def name(self) -> str:
        return self.recipe.name

    def score(self, features: FeatureTable, /) -> Floats:
        scores = self.first_stage(features)
        if not ((stage := self.recipe.second_stage) and self.cross_encoder):
            return scores
        try:
            features.put(cross_encoding.FEATURE, stage.column(self.cross_encoder, features, scores))
        except Exception as error:
            if features.budget_s is None:
                raise
            features.degraded[cross_encoding.FEATURE] = safe_reason(error)
            features.put(cross_encoding.FEATURE, np.nan)
        return scores + self._lift(features)

    def first_stage(self, features: FeatureTable) -> Floats:
        add_learned(features, self.history, self._learned)
        return self._predict(features)

    def replay(self, columns: Mapping[str, Floats]) -> Floats:
        """The scores that hits were served with, from their logged features alone: a column for each name."""
        return self._predict(columns) + self._lift(columns)

    def contributions(self, features: FeatureTable, /) -> Mapping[str, Floats]:
        """The trees' parts, with fusion's own and the second stage's added in."""
        parts = dict(zip((*self.recipe.inputs, "bias"), self.forest.contributions(self._matrix(features)), strict=True))
        for name, part in FUSION.contributions(features).items():
            parts[name] = parts.get(name, 0) + FUSION_WEIGHT * part
        return parts | ({cross_encoding.FEATURE: self._lift(features)} if self.recipe.second_stage else {})

    def importance(self) -> dict[str, float]:
        """Each feature's share of the trees' total gain, the largest first."""
        gains = self.forest.gains(len(self.recipe.inputs))
        return {self.recipe.inputs[at]: float(gains[at] / gains.sum()) for at in (-gains).argsort() if gains[at]}

    def to_bytes(self) -> bytes:
        meta = {"recipe": self.recipe.model_dump(mode="json")}
        if self.history:
            meta["history"] = {"ids": self.history.ids, "word_weights": self.history.word_weights}
        packed = {"meta": np.frombuffer(orjson.dumps(meta), np.uint8), "nodes": self.forest.nodes}
        out = io.BytesIO()
        np.savez_compressed(out, allow_pickle=False, **packed, **(self.history.arrays if self.history else {}))
        return out.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, read_blob: Callable[[str], bytes]) -> Self:
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        meta = orjson.loads(arrays.pop("meta").tobytes())
        if (found := meta["recipe"]["format"]) > FORMAT:
            raise RankerError(
                f"a ranker has format {found} and this release reads up to {FORMAT}; upgrade hybridsearch"
            )
        recipe = Recipe.parse(meta["recipe"], origin="a stored ranker")
        forest = Forest(arrays.pop("nodes"))
        history = History(**meta["history"], **arrays) if "history" in meta else None
        return cls(recipe, forest, history, recipe.second_stage.load(read_blob) if recipe.second_stage else None)

    def check_fit(self, manifest: Manifest, features: Mapping[str, Feature]) -> None:
        if fault := next(self._misfits(manifest, features), None):
            raise RankerError(f"ranker {self.name!r} does not fit: {fault}; run hybridsearch train again")

    def _misfits(self, manifest: Manifest, features: Mapping[str, Feature]) -> Iterator[str]:
        recipe, now = self.recipe, manifest.catalogue
        if (recipe.analyser_probe, recipe.catalogue.language) != (manifest.analyser_probe, now.language):
            yield "it was trained with another analyser"
        for name, spec in recipe.encoders.items():
            if name not in manifest.encoders or not same_encoder(spec, manifest.encoders[name]):
                yield f"it was trained with another encoder behind {cosine_name(name)}"
        for name, version in recipe.versions.items():
            if name not in features:
                yield f"it reads the feature {name!r}, which is neither the index's nor in features="
            elif features[name].version != version:
                yield f"it reads version {version} of the feature {name!r}, not {features[name].version}"
        # A field that has been added since changes nothing that the ranker knows of, so it is no reason to refuse.
        for name in (*recipe.catalogue.searched, *recipe.vocabularies.fields):
            if recipe.catalogue.fields[name] != now.fields.get(name):
                yield f"the field {name!r} had other settings when it was trained"

    def _matrix(self, columns: Mapping[str, Floats]) -> Floats:
        return np.array([columns[name] for name in self.recipe.inputs])

    def _predict(self, columns: Mapping[str, Floats]) -> Floats:
        return FUSION_WEIGHT * columns["fusion"] + self.forest.predict(self._matrix(columns))

    def _lift(self, columns: Mapping[str, Floats]) -> Floats:
        if not (stage := self.recipe.second_stage):
            return np.zeros_like(columns["fusion"])
        return np.float32(stage.weight) * np.nan_to_num(columns[cross_encoding.FEATURE])

    @cached_property
    def _learned(self) -> list[Formula]:
        return [feature for feature in self.recipe.vocabularies.features() if feature.name in self.recipe.inputs]
