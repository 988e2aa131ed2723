"""XGBoost's trees as plain arrays, scored with numpy.

Importing xgboost takes longer than all the rest of a searcher's start, and its model format is its own to change. So it
only trains. Scoring follows QuickScorer (Lucchese et al. 2015): each tree's leaves are bits from left to right, a split
that sends a row right clears the leaves on its left, and the row ends in the first leaf that is still set.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hybridsearch.model.arrays import Floats

NODE = np.dtype(
    [
        ("tree", "<i4"),
        ("first", "u1"),  # the leaves under this node are `first:end` of its tree
        ("end", "u1"),
        ("value", "<f4"),  # a leaf's own; for a split, its leaves' mean over the training rows
        # For a split:
        ("feature", "<i4"),  # -1 for a leaf
        ("threshold", "<f4"),  # a value goes left if it is below
        ("missing_left", "?"),
        ("middle", "u1"),  # the first leaf on the right
        ("gain", "<f4"),
    ]
)


@dataclass(frozen=True)
class Forest:
    nodes: NDArray[np.void]  # of dtype `NODE`; each tree's from its root, depth first

    @classmethod
    def from_xgboost(cls, model_json: bytes) -> Self:
        """From `Booster.save_raw("json")`, for numeric splits, at most 64 leaves and a base score of 0."""
        rows: list[tuple[Any, ...]] = []

        def visit(number: int, tree: dict[str, Any], node: int, first: int) -> tuple[int, float]:
            """Returns the node's `end` and `value`."""
            at, value = len(rows), tree["split_conditions"][node]
            rows.append((number, first, first + 1, value, -1, 0, False, 0, 0))
            if (left := tree["left_children"][node]) < 0:
                return first + 1, value
            right = tree["right_children"][node]
            middle, left_value = visit(number, tree, left, first)
            end, right_value = visit(number, tree, right, middle)
            mean = np.average([left_value, right_value], weights=[tree["sum_hessian"][c] + 1e-9 for c in (left, right)])
            split = (tree["split_indices"][node], value, tree["default_left"][node], middle, tree["loss_changes"][node])
            rows[at] = (number, first, end, mean, *split)
            return end, float(mean)

        # Newer versions part the missing from all the rest at `-Infinity`, which is not JSON, and which orjson refuses.
        for number, tree in enumerate(json.loads(model_json)["learner"]["gradient_booster"]["model"]["trees"]):
            visit(number, tree, 0, 0)
        return cls(np.array(rows, NODE))

    def predict(self, columns: Floats) -> Floats:
        """`columns` has a row for each feature and a column for each candidate."""
        scores: Floats = self._leaf_values.take(self._leaves(columns)).sum(axis=1)
        return scores

    def contributions(self, columns: Floats) -> Floats:
        """A row for each feature and a last for the bias. Each split is credited with the change that it makes."""
        found = self._leaf_parts[self._leaves(columns)].sum(axis=1).T
        unused = np.zeros((len(columns) + 1 - len(found), columns.shape[1]), np.float32)
        return np.concatenate([found[:-1], unused, found[-1:]])

    def gains(self, features: int) -> NDArray[np.float64]:
        """How much each feature's splits lowered the training loss."""
        splits = self.nodes[self.nodes["feature"] >= 0]
        return np.bincount(splits["feature"], splits["gain"], features).astype(np.float64)

    def _leaves(self, columns: Floats) -> NDArray[np.intp]:
        """For each candidate and tree, its leaf's place in the flattened `_leaf_values`."""
        used, thresholds, masks, offsets = self._tables
        values = columns[used]
        steps = len(thresholds)
        bins = np.add.reduce((values >= thresholds).view(np.uint8), axis=0, dtype=np.uint8)
        bins[np.isnan(values)] = steps + 1
        left = np.bitwise_and.reduce(masks.take(bins + (steps + 2) * np.arange(len(used))[:, None], axis=0), axis=0)
        places: NDArray[np.intp] = np.bitwise_count(~left & (left - left.dtype.type(1))) + offsets
        return places

    @cached_property
    def _leaf_values(self) -> Floats:
        leaves = self.nodes[self.nodes["feature"] < 0]
        values = np.zeros((leaves["tree"].max() + 1, leaves["end"].max()), np.float32)
        values[leaves["tree"], leaves["first"]] = leaves["value"]
        return values

    @cached_property
    def _leaf_parts(self) -> Floats:
        """For each leaf, what each feature up to the last in use adds on the way there, and then the bias."""
        table = np.zeros((*self._leaf_values.shape, self.nodes["feature"].max() + 2), np.float32)
        path: list[tuple[int, int, int, float]] = []
        for tree, first, end, value, feature, *_ in self.nodes.tolist():
            while path and (path[-1][0] != tree or path[-1][1] < end):
                path.pop()
            cause, before = path[-1][2:] if path else (-1, 0.0)
            table[tree, first:end, cause] += value - before
            path.append((tree, end, feature, value))
        return table.reshape(-1, table.shape[2])

    @cached_property
    def _tables(self) -> tuple[NDArray[np.intp], Floats, NDArray[np.unsignedinteger[Any]], NDArray[np.intp]]:
        """The features in use, their sorted thresholds, and for each interval between those, the leaves it allows."""
        trees, leaves = self._leaf_values.shape
        bits = np.min_scalar_type(2**leaves - 1)
        splits = self.nodes[self.nodes["feature"] >= 0]
        used = np.flatnonzero(np.bincount(splits["feature"]))  # a plain `np.unique` would import numpy.ma
        by_feature = [splits[splits["feature"] == feature] for feature in used]
        steps = max((len(set(each["threshold"].tolist())) for each in by_feature), default=0)
        thresholds = np.full((steps, len(used), 1), np.nan, np.float32)
        masks = np.full((len(used), steps + 2, trees), np.iinfo(bits).max, bits)  # the last interval is for NaN
        for row, each in enumerate(by_feature):
            sorted_own, step = np.unique(each["threshold"], return_inverse=True)
            thresholds[: len(sorted_own), row, 0] = sorted_own
            one = np.uint64(1)
            right = (~((one << each["middle"]) - (one << each["first"]))).astype(bits)
            np.bitwise_and.at(masks[row], (step + 1, each["tree"]), right)
            masks[row, :-1] = np.bitwise_and.accumulate(masks[row, :-1])
            missing_right = ~each["missing_left"]
            np.bitwise_and.at(masks[row, -1], each["tree"][missing_right], right[missing_right])
        return used, thresholds, masks.reshape(-1, trees), np.arange(trees) * leaves
