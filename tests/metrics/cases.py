import numpy as np
from hypothesis import strategies as st


@st.composite
def rankings(draw, least=1):
    """Labels with both classes, scores with or without ties, and weights or None."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    labels = rng.permutation([1] * draw(st.integers(least, 20)) + [0] * draw(st.integers(least, 40)))
    scores = (rng.normal(size=len(labels)) + labels).round(draw(st.sampled_from([-1, 0, 1, 12])))
    return labels, scores, rng.uniform(0.1, 3, len(labels)) if draw(st.booleans()) else None


def binormal(rows, rate, seed=0, shift=1.0):
    rng = np.random.default_rng(seed)
    labels = (np.arange(rows) < round(rows * rate)).astype(float)
    return labels, rng.normal(size=rows) + shift * labels
