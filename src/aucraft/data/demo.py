"""Data that needs no download: scikit-learn's digits (Alpaydin and Kaynak 1998, via UCI), made imbalanced."""

import numpy as np
import pandas as pd

from aucraft.data.source import Source
from aucraft.data.splits import partition

DEMO = "demo"


def demo_source() -> Source:
    """Digits 0 to 4 are positive. As the AUROC benchmark does with CIFAR, positives are thinned to 10% of
    the rows used for training and validation, and the test rows stay balanced."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    label = (digits.target < 5).astype(int)
    frame = pd.DataFrame(digits.data, columns=digits.feature_names).assign(label=label, split="")
    frame.index += 1
    random = np.random.default_rng(0)
    parts = partition(np.arange(len(label)), label, None, (0.6, 0.2, 0.2), seed=0)
    for name, rows in zip(("train", "valid", "test"), parts, strict=True):
        negatives, positives = rows[label[rows] == 0], rows[label[rows] == 1]
        if name != "test":
            positives = random.permutation(positives)[: len(negatives) // 9]
        frame.loc[frame.index[np.concatenate([negatives, positives])], "split"] = name
    return Source(DEMO, frame[frame["split"] != ""], defaults={"target": ("label",), "split_column": "split"})
