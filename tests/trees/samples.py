import numpy as np


def table(rows=400, seed=0, missing=0.15):
    """Columns: 0-2 numbers (0 and 1 with NaN), 3 neighbouring floats, 4 counts, 5 one of 70 categories."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 6)).astype(np.float32)
    steps = rng.integers(0, 6, rows)
    matrix[:, 3] = 1000 + steps * np.spacing(np.float32(1000))
    matrix[:, 4] = rng.poisson(1, rows)
    matrix[:, 5] = rng.integers(0, 70, rows)
    gaps = rng.random((rows, 2)) < missing
    signal = matrix[:, 0] + matrix[:, 2] + steps % 2 + 2 * gaps[:, 1] + 2 * (matrix[:, 5] % 3 == 0)
    matrix[:, :2][gaps] = np.nan
    return matrix, (signal + rng.normal(size=rows) > 2.5).astype(np.float32)


def unseen(seed=1):
    """New rows, with NaN in every column and category codes that training never met."""
    matrix, _ = table(600, seed)
    matrix[np.random.default_rng(seed).random(matrix.shape) < 0.1] = np.nan
    matrix[:60, 5] = np.resize([-1, -0.5, 2.5, 70, 95, 96, 5000, 1e9, -7, 64], 60)
    return matrix


def fingerprints(rows=300, columns=200, seed=0):
    rng = np.random.default_rng(seed)
    matrix = rng.poisson(0.05, (rows, columns)).astype(np.float32)
    return matrix, (matrix[:, :10].sum(axis=1) + rng.normal(0, 0.3, rows) > 0.7).astype(np.float32)
