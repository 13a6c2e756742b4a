"""The papers' algorithms, line by line, on one flat float64 vector of weights and with no use of aucraft.

Each takes a model (which it does not change), inputs, 0/1 labels, a list of index batches and
hyper-parameters, and returns the weights after every step, as (steps, weights). The learning rate is
multiplied by `factor`, and a new stage begins, before each step whose number is in `milestones`.
"""

import torch
from torch.func import functional_call
from torch.nn.utils import parameters_to_vector

from tests.losses.oracle import surrogate


def weights_of(*modules):
    return parameters_to_vector(p for module in modules for p in module.parameters()).detach()


def scorer(model, x):
    """h(w, rows): the sigmoid of the model's output under the flat weights w."""
    shapes = {name: p.shape for name, p in model.named_parameters()}

    def h(w, rows):
        parts = w.split([shape.numel() for shape in shapes.values()])
        named = {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
        return functional_call(model, named, x[rows]).flatten().sigmoid()

    return h


def grad(function, at):
    at = at.clone().requires_grad_()
    return torch.autograd.grad(function(at), at)[0]


def classes(y, batch):
    return [i for i in batch if y[i] == 1], [j for j in batch if y[j] == 0]


def descend(w, gradient, batches, *, style, lr, weight_decay=0.0, cer=0.0, milestones=(), factor=0.1):
    """The update lines that Algorithm 1, Algorithm 2 and SOAP share.

    The printed momentum is a moving average, so it equals heavy-ball at a tenth of the learning rate. The
    printed Adam has no bias correction; the runs used PyTorch's, and so do these lines.
    """
    v = u = u_max = torch.zeros_like(w)
    w_ref, stage, trajectory = w, [], []
    for t, batch in enumerate(batches):
        if t in milestones:
            lr, w_ref, stage = lr * factor, torch.stack(stage).mean(0), []
        nabla = gradient(w, batch) + weight_decay * w + 2 * cer * (w - w_ref)
        if style == "sgd":
            g = nabla
        else:
            v = (1 - 0.1) * v + 0.1 * nabla
            if style == "momentum":
                g = v
            else:
                u = (1 - 0.001) * u + 0.001 * nabla**2
                u_max = u_max.maximum(u) if style == "amsgrad" else u
                g = (v / (1 - 0.9 ** (t + 1))) / ((u_max / (1 - 0.999 ** (t + 1))).sqrt() + 1e-8)
        w = w - lr * g
        stage.append(w)
        trajectory.append(w)
    return torch.stack(trajectory)


def algorithm_1(model, x, y, batches, *, loss, margin=1.0, scale=1.0, **update):
    """The AUROC benchmark's optimiser for a pairwise loss."""
    h = scorer(model, x)

    def gradient(w, batch):
        positives, negatives = classes(y, batch)

        def objective(w):
            pairs = surrogate(loss, h(w, positives)[:, None] - h(w, negatives), margin, scale)
            return pairs.sum() / (len(positives) * len(negatives))

        return grad(objective, w)

    return descend(weights_of(model), gradient, batches, **update)


def algorithm_2(model, x, y, batches, *, loss, gamma, margin=1.0, scale=1.0, **update):
    """The AUROC benchmark's optimiser for a composite loss. The trajectory is of (w, a, b)."""
    h, d = scorer(model, x), None

    def gradient(w_bar, batch):
        nonlocal d
        positives, negatives = classes(y, batch)

        def h_plus(v):
            return ((h(v[:-2], positives) - v[-2]) ** 2).sum() / len(positives)

        def h_minus(v):
            return ((h(v[:-2], negatives) - v[-1]) ** 2).sum() / len(negatives)

        def a_minus_b(v):
            return h(v[:-2], positives).sum() / len(positives) - h(v[:-2], negatives).sum() / len(negatives)

        d = a_minus_b(w_bar) if d is None else (1 - gamma) * d + gamma * a_minus_b(w_bar)
        slope = grad(lambda t: surrogate(loss, t, margin, scale), d)
        return grad(h_plus, w_bar) + grad(h_minus, w_bar) + slope * grad(a_minus_b, w_bar)

    return descend(torch.cat([weights_of(model), torch.zeros(2)]), gradient, batches, **update)


def soap(model, x, y, batches, *, gamma, floor, loss="psh", margin=1.0, scale=1.0, **update):
    """SOAP: the update of u (UG), the gradient estimator G, and a step on it."""
    h, u1, u2 = scorer(model, x), {}, {}

    def gradient(w, batch):
        positives = classes(y, batch)[0]

        def pair_losses(w):
            return surrogate(loss, h(w, positives)[:, None] - h(w, batch), margin, scale)

        for i, row in dict(zip(positives, pair_losses(w), strict=True)).items():
            g1, g2 = (row * y[batch]).sum() / len(batch), row.sum() / len(batch)
            u1[i] = (1 - gamma) * u1.get(i, g1) + gamma * g1
            u2[i] = max((1 - gamma) * u2.get(i, g2) + gamma * g2, floor)
        q = torch.stack([(u1[i] - u2[i] * y[batch]) / u2[i] ** 2 for i in positives])
        return grad(lambda w: (q * pair_losses(w)).sum() / (len(positives) * len(batch)), w)

    return descend(weights_of(model), gradient, batches, **update)


def pesg(
    model, x, y, batches, *, loss, lr, margin=1.0, prevalence=None, weight_decay=0.0, cer=0.0, milestones=(),
    factor=0.1,
):  # fmt: skip
    """PESG on AUC-M, or on the min-max form of csq or csh. The trajectory is of (w, a, b, alpha)."""
    h = scorer(model, x)

    def objective(v, alpha, batch):
        s, a, b, label = h(v[:-2], batch), v[-2], v[-1], y[batch]
        if loss == "aucm":
            p = prevalence or label.mean()
            return (
                (1 - p) * (s - a) ** 2 * label
                + p * (s - b) ** 2 * (1 - label)
                + 2 * alpha * (p * (1 - p) * margin + p * s * (1 - label) - (1 - p) * s * label)
                - p * (1 - p) * alpha**2
            ).mean()
        plus, minus = s[label == 1], s[label == 0]
        spread = ((plus - a) ** 2).mean() + ((minus - b) ** 2).mean()
        return spread + alpha * (margin - plus.mean() + minus.mean()) - alpha**2 / 2

    v, alpha = torch.cat([weights_of(model), torch.zeros(2)]), torch.zeros(1, dtype=torch.float64)
    v_ref, stage, trajectory = v, [], []
    for t, batch in enumerate(batches):
        if t in milestones:
            lr, v_ref, stage = lr * factor, torch.stack(stage).mean(0), []
        both = grad(lambda point, batch=batch: objective(point[:-1], point[-1], batch), torch.cat([v, alpha]))
        v = v - lr * (both[:-1] + cer * (v - v_ref) + weight_decay * v)
        alpha = alpha + lr * both[-1]
        if loss != "csq":
            alpha = alpha.clamp(min=0)
        stage.append(v)
        trajectory.append(torch.cat([v, alpha]))
    return torch.stack(trajectory)
