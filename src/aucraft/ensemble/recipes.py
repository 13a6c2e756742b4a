"""Which parts `--model auto` blends for each kind of data."""

from aucraft.data.dataset import Dataset
from aucraft.ensemble.parts import NetworkPart, Part, TreesPart
from aucraft.training.plan import resolve


def auto_parts(dataset: Dataset, rows: int) -> list[Part]:
    """The parts for folds of `rows` training rows, the cheapest first."""
    plan = resolve(dataset.options, dataset.kind, rows)
    network = NetworkPart(plan.model, plan.model, plan)
    if dataset.kind == "images":
        return [network]
    blocks = ("morgan", "descriptors") if dataset.kind == "molecules" else ()
    return [
        TreesPart("boosted trees", "boosted", blocks),
        TreesPart("random forest", "random", blocks, {"trees": 100}),
        network,
    ]
