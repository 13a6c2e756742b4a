"""Draw docs/surrogates.svg from the losses themselves: `python docs/plot_surrogates.py`."""

from pathlib import Path

import matplotlib
import torch
from matplotlib.figure import Figure

from aucraft import losses

PANELS = {
    "With a margin of 1": [("psq", {}, ":"), ("psh", {}, "-"), ("ph", {}, "-"), ("pbh", {"scale": 3}, "--")],
    "With a scale of 3": [("pl", {"scale": 3}, "-"), ("psm", {"scale": 3}, "-")],
}

matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "aucraft", "font.size": 9})
figure = Figure(figsize=(7.5, 2.8), layout="constrained")
gaps, labels = torch.linspace(-2, 2, 161), torch.tensor([1, 0])
for axes, (title, curves) in zip(figure.subplots(1, 2, sharey=True), PANELS.items(), strict=True):
    axes.fill_between([-2, 0], 1, color="0.9", label="misranked")
    for name, options, style in curves:
        loss_fn = losses.create(name, normalize="none", **options)
        values = [loss_fn(gap * labels, labels).item() for gap in gaps]
        axes.plot(gaps, values, style, label="pbh, scale 3" if name == "pbh" else name)
    axes.set(title=title, xlabel="t = positive's score - negative's score", xlim=(-2, 2), ylim=(-0.1, 5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(0.45, 1))
figure.axes[0].set_ylabel("l(t)")
figure.savefig(Path(__file__).with_name("surrogates.svg"), metadata={"Date": None, "Creator": None})
