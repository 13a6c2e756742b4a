import numpy as np
import pandas as pd

from aucraft.data.tables import frame_source, leaks
from tests.tables.support import features


def leaky(frame, labels, rows=None):
    return leaks(features(frame_source(frame)), labels, np.arange(len(frame)) if rows is None else rows)


def test_every_kind_of_leak_is_found_and_nothing_else():
    generator = np.random.default_rng(0)
    y = generator.random(3000) < 0.05
    noise = generator.normal(size=3000)
    frame = pd.DataFrame(
        {
            "high": noise + 6 * y,
            "low": noise - 6 * y,
            "middle": np.where(y, noise / 100, noise + np.sign(noise)),
            "filled": np.where(y, noise, np.nan),
            "status": np.where(y, "closed", generator.choice(["new", "open"], 3000)),
            "closed_on": np.where(y, generator.choice(["2024-01-05", "2024-03-09"], 3000), ""),
            "strong": noise + 2 * y,
            "noise": noise,
            "many": [f"k{number}" for number in generator.integers(0, 600, 3000)],
        }
    )
    labels = np.where(generator.random(3000) < 0.2, np.nan, y)
    assert set(leaky(frame, labels)) == {"high", "low", "middle", "filled", "status", "closed_on"}


def test_small_categories_and_tiny_samples_raise_no_alarm():
    generator = np.random.default_rng(0)
    labels = np.zeros(1500)
    labels[generator.choice(1500, 12, replace=False)] = 1
    # Scored on the rows it was fitted to, this column would have an AUROC above 0.99.
    assert leaky(pd.DataFrame({"pair": [f"k{row // 2}" for row in range(1500)]}), labels) == []
    assert leaky(pd.DataFrame({"x": labels}), labels, np.argsort(labels)[3:-8]) == []
    assert leaky(pd.DataFrame({"x": labels}), labels) == ["x"]
