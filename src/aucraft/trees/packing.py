"""From a library's linked nodes to the order and types that `Trees` stores."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from aucraft.trees.model import FORMAT_VERSION, Trees


class Linked(NamedTuple):
    """One tree, with an entry for each node and the root first."""

    children: np.ndarray  # (nodes, 2): left and right
    feature: np.ndarray  # negative at a leaf
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    categories: Mapping[int, bytes] = MappingProxyType({})  # by node: the bit set that goes left


def floor32(thresholds: np.ndarray) -> np.ndarray:
    """The largest finite float32 not above each threshold: it parts float32 values in the same way."""
    limit = np.finfo(np.float32).max
    thresholds = np.clip(thresholds, -limit, limit)
    rounded = thresholds.astype(np.float32)
    over = rounded > thresholds
    rounded[over] = np.nextafter(rounded[over], -limit)
    return rounded


def pack(trees: Sequence[Linked], features: int, averaged: bool) -> Trees:
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
    children = np.concatenate([tree.children + int(root) for tree, root in zip(trees, roots, strict=True)])
    feature, threshold, missing_left, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "missing_left", "value")
    )
    levels = [roots]
    while len(levels[-1]):
        levels.append(children[levels[-1][feature[levels[-1]] >= 0]].ravel())
    order = np.concatenate(levels)
    is_split = feature[order] >= 0
    splits = order[is_split]

    sets = {
        root + node: bits
        for tree, root in zip(trees, roots, strict=True)
        for node, bits in tree.categories.items()
    }
    tests = np.flatnonzero(np.isin(splits, list(sets)))
    bits = [sets[node] for node in splits[tests]]
    return Trees(
        {
            "header": np.array([FORMAT_VERSION, features, len(trees), averaged], np.int64),
            "feature": np.maximum(feature[order], -1).astype(np.int16 if features <= 2**15 else np.int32),
            "threshold": threshold[splits],
            "missing_left": missing_left[splits],
            "value": value[order[~is_split]],
            "category_split": tests.astype(np.int32),
            "category_size": np.array([len(each) for each in bits], np.int32),
            "category_bits": np.frombuffer(b"".join(bits), np.uint8),
        }
    )
