"""The all-pairs primitive R_i = sum_j w_j l(h_i - h_j), for every positive i, without the pair matrix.

Three paths give the same sums: `dense` for small batches and as the last resort, `Sorted` for piecewise
polynomials in O(n log n), and `Chebyshev` for smooth surrogates in O(n K).
"""

import math
from collections.abc import Callable

from aucraft.losses.arrays import Array
from aucraft.losses.batch import Batch
from aucraft.losses.surrogates import Surrogate

Kernel = Callable[[Array, slice], tuple[Array, Array]]
"""From the differences of a part of the anchors, the matrices of values and of slopes."""

# Entries that one block may hold: a CPU wants them in its cache, an accelerator wants few launches.
_BLOCK = {False: 1 << 16, True: 1 << 24}
# Up to this many entries, the blocks are kept from one pass to the next.
_KEPT = {False: 1 << 21, True: 1 << 24}
# One dense pass beats the other paths up to a fixed number of pairs and so many more for each cell.
_DENSE = {False: (1 << 15, 24), True: (1 << 20, 64)}
_MOST_NODES = 512
_DIGITS = 12
_ALL = slice(None)


def _parts(count: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [_ALL] if count <= step else [slice(i, i + step) for i in range(0, count, step)]


class Pairs:
    batch: Batch

    def sums(self, weights: Array) -> tuple[Array, Callable[[Array], Array]]:
        """R for the cell weights w, and the function from anchor weights c to the gradient of sum c_i R_i."""
        values, slopes = self._rows(weights)
        return values, lambda c: self.batch.put(c * slopes) - weights * self._columns(c)

    def class_sums(self, pos: Array, neg: Array) -> tuple[Array, Array, Callable[[Array, Array], Array]]:
        """`sums` for two sets of cell weights, with one gradient for both."""
        (over_pos, slopes_pos), (over_neg, slopes_neg) = self._rows(pos), self._rows(neg)

        def gradient(c_pos: Array, c_neg: Array) -> Array:
            own = self.batch.put(c_pos * slopes_pos + c_neg * slopes_neg)
            return own - pos * self._columns(c_pos) - neg * self._columns(c_neg)

        return over_pos, over_neg, gradient

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        """Anchors: sum_j w_j l(h_i - h_j), and the same with the slope of l."""
        raise NotImplementedError

    def _columns(self, c: Array) -> Array:
        """Cells: sum_i c_i l'(h_i - h_j)."""
        raise NotImplementedError


class Dense(Pairs):
    """Any kernel, on the whole matrix."""

    def __init__(self, batch: Batch, kernel: Kernel) -> None:
        self.batch = batch
        self.matrices = kernel(batch.differences(batch.take(batch.h), _ALL), _ALL)

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        return self.batch.across(self.matrices, weights, _ALL)

    def _columns(self, c: Array) -> Array:
        return self.batch.down(self.matrices[1], c, _ALL)


class Blocked(Pairs):
    """Any kernel, a block of anchors at a time."""

    def __init__(self, batch: Batch, kernel: Kernel) -> None:
        self.batch, self.kernel, self.anchors = batch, kernel, batch.take(batch.h)
        count, pairs = self.anchors.shape[-1], batch.pair_count()
        self.parts = _parts(count, count * _BLOCK[batch.static] // pairs)
        keep = pairs <= _KEPT[batch.static]
        self.kept = [self._block(part) if keep else None for part in self.parts]

    def _block(self, part: slice) -> tuple[Array, Array]:
        return self.kernel(self.batch.differences(self.anchors, part), part)

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        values, slopes = [], []
        for part, kept in zip(self.parts, self.kept, strict=True):
            value, slope = self.batch.across(kept or self._block(part), weights, part)
            values.append(value)
            slopes.append(slope)
        return self.batch.xp.join(values), self.batch.xp.join(slopes)

    def _columns(self, c: Array) -> Array:
        total = 0.0
        for part, kept in zip(self.parts, self.kept, strict=True):
            total = total + self.batch.down((kept or self._block(part))[1], c, part)
        return total


def dense(batch: Batch, kernel: Kernel) -> Pairs:
    """The dense path: one block if that is small, and otherwise several."""
    return Dense(batch, kernel) if batch.pair_count() <= _BLOCK[batch.static] else Blocked(batch, kernel)


class Sorted(Pairs):
    """With x = -h_j and e = knot - h_i a term is (e - x)^p, over the x below e: a prefix of the sorted x."""

    def __init__(self, batch: Batch, surrogate: Surrogate) -> None:
        xp = batch.xp
        self.batch, self.terms = batch, surrogate.terms()
        x, anchors = -xp.wide(batch.h), xp.wide(batch.grid(batch.take(batch.h)))
        # Centring keeps the expanded squares from cancelling.
        labelled = xp.wide(batch.pos + batch.neg)
        centre = (xp.vecdot(x, labelled) / xp.at_least(labelled.sum(-1), 1.0))[..., None]
        self.order = x.argsort(-1) if any(term.hinged for term in self.terms) else None
        if self.order is not None:
            x = xp.gather(x, self.order)
        edges = [term.knot - anchors for term in self.terms]
        self.reach = [
            xp.count_below(x, edge) if term.hinged else None
            for term, edge in zip(self.terms, edges, strict=True)
        ]
        self.x, self.edges = x - centre, [edge - centre for edge in edges]

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        batch, xp = self.batch, self.batch.xp
        moments = [xp.wide(weights if self.order is None else xp.gather(weights, self.order))]
        for _ in range(self.terms[0].power):
            moments.append(moments[-1] * self.x)
        prefixes = [xp.prefix_sums(moment) for moment in moments]
        values = slopes = 0.0
        for term, e, reach in zip(self.terms, self.edges, self.reach, strict=True):
            s = [p[..., -1:] if reach is None else xp.gather(p, reach) for p in prefixes]
            linear = e * s[0] - s[1]
            value, slope = (linear, s[0]) if term.power == 1 else (e * (linear - s[1]) + s[2], linear)
            values, slopes = values + term.weight * value, slopes - term.weight * term.power * slope
        return xp.cast(batch.ungrid(values), batch.h), xp.cast(batch.ungrid(slopes), batch.h)

    def _columns(self, c: Array) -> Array:
        xp, width = self.batch.xp, self.x.shape[-1]
        c = xp.wide(self.batch.grid(c))

        def reaching(weights: Array, reach: Array | None) -> Array:
            """For each x, the sum over the anchors whose prefix holds it."""
            total = weights.sum(-1)[..., None]
            if reach is None:
                return total
            return total - xp.scatter_sum(weights, reach, width + 1).cumsum(-1)[..., :-1]

        slopes = 0.0
        for term, e, reach in zip(self.terms, self.edges, self.reach, strict=True):
            slope = reaching(c, reach)
            if term.power == 2:
                slope = reaching(c * e, reach) - self.x * slope
            slopes = slopes - term.weight * term.power * slope
        if self.order is not None:
            slopes = xp.scatter_sum(slopes, self.order, width)
        return xp.cast(slopes, self.batch.h)


class _Basis:
    """The first Chebyshev polynomials at points in [-1, 1], a block of points at a time."""

    def __init__(self, batch: Batch, points: Array, nodes: int) -> None:
        self.xp, self.points, self.nodes = batch.xp, points, nodes
        width = nodes * math.prod(points.shape[:-1])
        self.parts = _parts(points.shape[-1], _KEPT[batch.static] // width)
        self.kept = self._block(self.parts[0]) if len(self.parts) == 1 else None

    def _block(self, part: slice) -> Array:
        x = self.points[..., part]
        twice, rows = x + x, [x * 0 + 1, x]
        for _ in range(self.nodes - 2):
            rows.append(twice * rows[-1] - rows[-2])
        return self.xp.stack(rows).swapaxes(0, -2)

    def _at(self, part: slice) -> Array:
        return self._block(part) if self.kept is None else self.kept

    def moments(self, weights: Array) -> Array:
        weights = self.xp.wide(weights)
        return sum((self._at(part) @ weights[..., part, None])[..., 0] for part in self.parts)

    def series(self, coefficients: Array) -> Array:
        """The (..., n, points) values of the (..., n, nodes) series."""
        return self.xp.join([coefficients @ self._at(part) for part in self.parts])


class Chebyshev(Pairs):
    """l(x - y) = T(x)' C T(y) on the scores' range, which separates the sum over j from i."""

    def __init__(self, batch: Batch, surrogate: Surrogate, span: tuple[float, float]) -> None:
        xp = batch.xp
        self.batch = batch
        middle, radius = (span[0] + span[1]) / 2, _radius(surrogate, span)
        nodes = _nodes(surrogate, span)
        h = (xp.wide(batch.h) - middle) / radius
        # A padding anchor of 0 may lie outside the range, so the anchors are taken after scaling.
        self.cells = _Basis(batch, h, nodes)
        self.anchors = _Basis(batch, batch.take(h), nodes) if h.ndim == 1 else self.cells

        degrees = xp.arange(nodes, h)
        angles = (degrees + 0.5) * (math.pi / nodes)
        fit = xp.cos(degrees[:, None] * angles) * ((xp.sign(degrees)[:, None] + 1) / nodes)
        grid = xp.cos(angles) * radius
        values, slopes = surrogate(xp, grid[:, None] - grid)
        self.values, self.slopes = fit @ values @ fit.T, fit @ slopes @ fit.T

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        batch, xp = self.batch, self.batch.xp
        moments = self.cells.moments(weights)
        both = xp.stack([moments @ self.values.T, moments @ self.slopes.T]).swapaxes(0, -2)
        sums = xp.cast(self.anchors.series(both), batch.h)
        return batch.ungrid(sums[..., 0, :]), batch.ungrid(sums[..., 1, :])

    def _columns(self, c: Array) -> Array:
        coefficients = self.anchors.moments(self.batch.grid(c)) @ self.slopes
        return self.batch.xp.cast(self.cells.series(coefficients[..., None, :])[..., 0, :], self.batch.h)


def _radius(surrogate: Surrogate, span: tuple[float, float]) -> float:
    return max((span[1] - span[0]) / 2, 1e-3 / surrogate.scale)


def _nodes(surrogate: Surrogate, span: tuple[float, float]) -> int:
    """Both smooth surrogates are singular at t = i pi / scale, which sets the rate of convergence."""
    rate = math.asinh(math.pi / (surrogate.scale * _radius(surrogate, span)))
    return math.ceil(_DIGITS * math.log(10) / max(rate, 1e-6)) + 2


def all_pairs(batch: Batch, surrogate: Surrogate, path: str = "auto") -> Pairs:
    """The quickest path for this batch, or, if `path` is "dense" or "fast", that kind where it applies."""
    cells, pairs = math.prod(batch.h.shape), batch.pair_count()
    fixed, each = _DENSE[batch.static]
    if path == "fast" or (path == "auto" and pairs > fixed + each * cells):
        if surrogate.terms():
            return Sorted(batch, surrogate)
        span = batch.span if batch.static else (float(batch.h.min()), float(batch.h.max()))
        if span is not None:
            nodes = _nodes(surrogate, span)
            if nodes <= _MOST_NODES and (path == "fast" or nodes * (cells + nodes * nodes // 16) < 2 * pairs):
                return Chebyshev(batch, surrogate, span)
    if batch.span is not None:
        surrogate.reach = batch.span[1] - batch.span[0]
    return dense(batch, lambda t, part: surrogate(batch.xp, t))
