"""Every loss by brute force: float64, a loop over tasks, the whole pair matrix, and autograd for gradients."""

import math

import torch
from torch.nn.functional import logsigmoid, relu

DEFAULTS = {
    "margin": 1.0, "scale": 1.0, "gamma": 0.9, "normalize": "sigmoid", "surrogate": "psh", "floor": 1e-8,
    "prevalence": None, "beta": 0.9999, "power": 2.0, "defer_steps": 1000, "bins": 10, "anchors": 20,
    "max_fpr": 0.3, "eta": 0.1, "lam": 1.0, "tau": 1.0,
}  # fmt: skip
OWN_DEFAULTS = {"ldam": {"margin": 0.5}, "smoothap": {"tau": 0.1}, "minmax": {"eta": 1.0}}
ON_RAW_SCORES = ("ce", "cb-ce", "focal", "ldam", "minmax")


def normalized(z, how):
    if how == "sigmoid":
        return z.sigmoid()
    if how == "batchnorm":
        return (z - z.mean()) / (z.var(correction=0) + 1e-5).sqrt()
    if how == "none" or not z.any():
        return z
    return z / (z.abs().sum() if how == "l1" else z.square().sum().sqrt())


def surrogate(name, t, c=1.0, s=1.0):
    if name == "pbh":
        # max() hands the gradient to the first of equals, so the steepest rise goes first.
        lines = [(s, s * (t - c)), (-s, -s * (c + t) + c), (-1, c - t)]
        return torch.stack([line for _, line in sorted(lines, key=lambda x: -x[0])]).max(0).values
    return {
        "psq": lambda: (c - t) ** 2,
        "psh": lambda: relu(c - t) ** 2,
        "ph": lambda: relu(c - t),
        "pl": lambda: -logsigmoid(s * t),
        "psm": lambda: (-s * t).sigmoid(),
        "csq": lambda: (c - t) ** 2 / 2,
        "csh": lambda: relu(c - t) ** 2 / 2,
        "ch": lambda: relu(c - t),
        "cl": lambda: -logsigmoid(s * t),
        "aucm": lambda: relu(c - t) ** 2,
    }[name]()


class Oracle:
    """Call it like the loss; it returns the value and the gradient with respect to the scores.

    Each method takes one task and gives its value and an expression whose gradient is the estimator.
    """

    def __init__(self, name, labels=None, **options):
        self.name, self.labels, self.state, self.steps = name, labels, {}, 0
        self.__dict__.update(DEFAULTS | OWN_DEFAULTS.get(name, {}) | options)

    def __call__(self, scores, labels, index=None):
        z = scores.detach().double().requires_grad_()
        results = []
        for task, column in enumerate(labels.reshape(len(z), -1).T):
            known = ~column.isnan()
            y, h = column[known] > 0, z.reshape(len(z), -1)[known, task]
            if not len(y) or (self.name not in ON_RAW_SCORES and (y.all() or not y.any())):
                continue
            self.task = task
            self.keys = None if self.labels is None else [(task, row) for row in index[known][y].tolist()]
            if self.name in ON_RAW_SCORES:
                results.append((self.minmax if self.name == "minmax" else self.pointwise)(h, y))
            else:
                results.append(self.method()(normalized(h, self.normalize), y))
        self.steps += 1
        if not results:
            return torch.zeros((), dtype=torch.float64), torch.zeros_like(z)
        value, estimator = (torch.stack(each).mean() for each in zip(*results, strict=True))
        return value.detach(), torch.autograd.grad(estimator, z)[0]

    def method(self):
        if self.name in ("csq", "csh", "ch", "cl", "aucm"):
            return self.composite
        return getattr(
            self,
            {"pauc-cvar": "cvar", "pauc-kl": "kl", "tpauc": "kl"}.get(self.name, self.name),
            self.pairwise,
        )

    def pair_losses(self, name, first, second):
        return surrogate(name, first[:, None] - second, self.margin, self.scale)

    def blend(self, key, new):
        new = new.detach()
        self.state[key] = (1 - self.gamma) * self.state.get(key, new) + self.gamma * new
        return self.state[key]

    def per_positive(self, estimates, update):
        """One update for each distinct positive, with the mean of its estimates."""
        rows = {key: [i for i, other in enumerate(self.keys) if other == key] for key in self.keys}
        new = {key: update(key, estimates[own].detach().mean(0)) for key, own in rows.items()}
        return torch.stack([new[key] for key in self.keys])

    def pairwise(self, h, y):
        value = self.pair_losses(self.name, h[y], h[~y]).mean()
        return value, value

    def composite(self, h, y):
        def penalty(d):
            return surrogate(self.name, d, self.margin, self.scale)

        gap = h[y].mean() - h[~y].mean()
        a, b, d = (self.blend((self.task, k), x) for k, x in enumerate([h[y].mean(), h[~y].mean(), gap]))
        p = self.prevalence or y.double().mean()
        weight = p * (1 - p) if self.name == "aucm" else 1
        value = h[y].var(correction=0) + h[~y].var(correction=0) + penalty(gap)
        estimator = ((h[y] - a) ** 2).mean() + ((h[~y] - b) ** 2).mean() + penalty(d + (gap - gap.detach()))
        return weight * value, weight * estimator

    def soap(self, h, y):
        p, y01 = self.prevalence, y.double()
        w = (
            torch.ones_like(h)
            if p is None
            else len(y) * (p * y01 / y.sum() + (1 - p) * (1 - y01) / (~y).sum())
        )
        pairs = self.pair_losses(self.surrogate, h[y], h) * w
        g = torch.stack([(pairs * y).mean(1), pairs.mean(1)], 1)
        least = torch.tensor([-math.inf, self.floor], dtype=torch.float64)

        def update(key, new):
            self.state[key] = self.blend(key, new).maximum(least)
            return self.state[key]

        u = self.per_positive(g, update) if self.keys else g.detach().maximum(least)
        u1, u2 = u[:, :1], u[:, 1:]
        return 1 - (g[:, 0] / g[:, 1]).mean(), ((u1 - u2 * y) / u2**2 * pairs).mean()

    def smoothap(self, h, y):
        r = ((h - h[:, None]) / self.tau).sigmoid() * (1 - torch.eye(len(h)))
        value = 1 - ((1 + (r * y).sum(1)) / (1 + r.sum(1)))[y].mean()
        return value, value

    def fastap(self, h, y):
        low, high = {"l1": (-1, 1), "l2": (-1, 1), "batchnorm": (-3, 3)}.get(self.normalize, (0, 1))
        place = (1 - (h.clamp(low, high) - low) / (high - low)) * (self.bins - 1)
        mass = relu(1 - (place[:, None] - torch.arange(self.bins)).abs())
        positives, retrieved = mass[y].sum(0), mass.sum(0).cumsum(0)
        value = (
            1 - (positives * positives.cumsum(0) / retrieved.clamp(min=1e-300))[retrieved > 0].sum() / y.sum()
        )
        return value, value

    def minmax(self, z, y):
        q = torch.arange(1, self.anchors + 1).double() / (self.anchors + 1)
        b, m = (x.clone().requires_grad_() for x in self.state.get(self.task, (q * 0, q * 0 + 1)))
        z, y = z[:, None], y.double()[:, None]
        p = self.prevalence or y.mean()
        value = (
            (1 + m * (1 - q)) * y * relu(1 - z + b) + m * q * (1 - y) * relu(1 + z - b) - m * (1 - q) * p
        ).mean()
        db, dm = torch.autograd.grad(value, (b, m), retain_graph=True)
        self.state[self.task] = ((b - self.eta * db).detach(), relu(m + self.eta / 10 * dm).detach())
        return value, value

    def pointwise(self, z, y):
        signed = torch.where(y, z, -z)
        cells = -logsigmoid(signed)
        if self.name == "focal":
            cells = (1 - signed.sigmoid()) ** self.power * cells
        if self.name in ("cb-ce", "ldam"):
            column = self.labels.reshape(len(self.labels), -1)[:, self.task]
            counts = torch.stack([(column <= 0).sum(), (column > 0).sum()]).double().clamp(min=1)
            if self.name == "ldam":
                margins = self.margin * (counts.min() / counts) ** 0.25
                cells = -logsigmoid(self.scale * (signed - margins[y.long()]))
            if self.name == "cb-ce" or self.steps >= self.defer_steps:
                weights = (1 - self.beta) / (1 - self.beta**counts)
                cells = cells * (2 * weights / weights.sum())[y.long()]
        return cells.mean(), cells.mean()

    def cvar(self, h, y):
        pairs = self.pair_losses(self.surrogate, h[y], h[~y])
        # The objective is piecewise linear in t, so its minimum lies at one of the pair losses.
        trials = pairs + relu(pairs[:, None, :] - pairs[:, :, None]).mean(2) / self.max_fpr
        value = trials.min(1).values.mean()
        if not self.keys:
            return value, value
        t = torch.tensor([float(self.state.get(key, 0.0)) for key in self.keys], dtype=torch.float64)
        q = (pairs > t[:, None]).double() / self.max_fpr

        def update(key, excess):
            self.state[key] = self.state.get(key, 0.0) - self.eta * (1 - excess)
            return self.state[key]

        self.per_positive(q.mean(1), update)
        return value, (q * pairs).mean()

    def kl(self, h, y):
        pairs = self.pair_losses(self.surrogate, h[y], h[~y])
        tilt = (pairs / self.lam).exp()
        g = tilt.mean(1)
        u = self.per_positive(g, self.blend) if self.keys else g.detach()
        if self.name == "pauc-kl":
            return self.lam * g.log().mean(), (tilt.detach() / u[:, None] * pairs).mean()
        power = self.lam / self.tau
        v = self.blend(self.task, (u**power).mean()) if self.keys else (u**power).mean()
        q = u[:, None] ** (power - 1) * tilt.detach() / v
        return self.tau * (g**power).mean().log(), (q * pairs).mean()
