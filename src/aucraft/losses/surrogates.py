"""The surrogates l(t) of the step "a negative outranks a positive". Each gives its value and its slope.

At a kink the slope is the one on the right, on every evaluation path.
"""

import math
from typing import NamedTuple

from aucraft.losses.arrays import Array, Ops

# From here on log(1 + exp(u)) is u in any precision, and exp(u) would soon overflow float32.
_LINEAR = 60.0


class Term(NamedTuple):
    """weight * (knot - t) ** power, cut off to the right of the knot if `hinged`."""

    weight: float
    knot: float
    power: int
    hinged: bool


class Surrogate:
    reach = math.inf
    """A bound on the size of t, where the normalisation gives one."""

    def __init__(self, margin: float = 1.0, scale: float = 1.0) -> None:
        self.margin, self.scale = margin, scale

    def terms(self) -> tuple[Term, ...]:
        """What a piecewise polynomial is the sum of, highest power first. A smooth surrogate has none."""
        return ()

    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        raise NotImplementedError


class Square(Surrogate):
    def terms(self) -> tuple[Term, ...]:
        return (Term(1.0, self.margin, 2, False),)

    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        gap = self.margin - t
        return gap * gap, gap * -2.0


class SquaredHinge(Surrogate):
    def terms(self) -> tuple[Term, ...]:
        return (Term(1.0, self.margin, 2, True),)

    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        gap = xp.at_least(self.margin - t, 0.0)
        return gap * gap, gap * -2.0


class Hinge(Surrogate):
    def terms(self) -> tuple[Term, ...]:
        return (Term(1.0, self.margin, 1, True),)

    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        gap = xp.at_least(self.margin - t, 0.0)
        return gap, -xp.cast(gap > 0, gap)


class BarrierHinge(Surrogate):
    """max(-s(c + t) + c, s(t - c), c - t): the line s(t - c), bent upwards on the way left."""

    def terms(self) -> tuple[Term, ...]:
        c, s = self.margin, self.scale
        if s > 1:
            bends = [(s + 1, c), (s - 1, -s * c / (s - 1))]
        elif s >= 0.5:  # the first line is nowhere the largest
            bends = [(s + 1, c)]
        else:
            bends = [(2 * s, c / (2 * s)), (1 - s, s * c / (1 - s))]
        return Term(-s, c, 1, False), *(Term(bend, knot, 1, True) for bend, knot in bends)

    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        value, slope = (t - self.margin) * self.scale, self.scale
        for weight, knot, _, _ in self.terms()[1:]:
            gap = knot - t
            bend = xp.cast(gap > 0, gap) * weight
            value, slope = value + bend * gap, slope - bend
        return value, slope


class Logistic(Surrogate):
    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        u = t * -self.scale
        safe = self.scale * self.reach <= _LINEAR
        odds = xp.exp(u if safe else xp.at_most(u, _LINEAR))
        total = odds + 1.0
        value = xp.log(total)
        return value if safe else xp.at_least(value, u), odds / total * -self.scale


class Sigmoid(Surrogate):
    def __call__(self, xp: Ops, t: Array) -> tuple[Array, Array]:
        value = xp.sigmoid(t * -self.scale)
        return value, (value * value - value) * self.scale


SURROGATES: dict[str, type[Surrogate]] = {
    "psq": Square,
    "psh": SquaredHinge,
    "ph": Hinge,
    "pl": Logistic,
    "psm": Sigmoid,
    "pbh": BarrierHinge,
}
