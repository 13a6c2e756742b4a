"""A rough idea of how long a run takes on one CPU core. It depends on no clock, so budgets can rest on it."""

from aucraft.bench.runs import Layout, Run

# Microseconds per training row and epoch, as a + b (width / 64)^2.
_BY_WIDTH = {
    ("table", "mlp"): (22, 7),
    ("molecules", "mlp"): (60, 10),
    ("molecules", "gine"): (140, 30),
    ("molecules", "mpnn"): (155, 70),
    ("molecules", "ml-mpnn"): (600, 950),
}
# The same for an image of 32 x 32.
_BY_AREA = {"resnet20": 5_000, "resnet18": 7_000, "resnet34": 13_000, "densenet121": 14_000}


def epoch_seconds(run: Run, layout: Layout) -> float:
    rows = layout.folds[0].train_rows
    if run.model in _BY_AREA:
        return rows * _BY_AREA[run.model] * ((layout.image_size or 224) / 32) ** 2 / 1e6
    fixed, growing = _BY_WIDTH[layout.kind, run.model]
    return float(rows * (fixed + growing * (run.settings["width"] / 64) ** 2) / 1e6)


def run_seconds(run: Run, layout: Layout) -> float:
    return float(run.settings["epochs"] * epoch_seconds(run, layout))
