"""The joint normal conditional of variables that enter normal terms linearly."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.support import Real, Support
from probkit.distributions.conjugacy.rules import TABLE, Residual
from probkit.distributions.maths.linear_algebra import cholesky
from probkit.distributions.maths.logs import LOG_2PI
from probkit.distributions.model.graph import Values
from probkit.engine import Array, Rng
from probkit.engine.structure import Owners, Tangled, affine, depends, require_no_branch, substitute
from probkit.engine.tracer import lift

#: The most numbers that are drawn through one Cholesky factor.
MAX_DENSE = 1000


@attrs.frozen(eq=False)
class Arrow(Distribution):
    """The normal distribution of (u, v) with log-density h'(u, v) - (u, v)' P (u, v) / 2.

    P is [[diag(diagonal), border], [border', corner]], so the cost is linear in the length of u:
    v is drawn with u integrated out, and then u given v. Either part may be absent.
    """

    diagonal: Array = None
    diagonal_shift: Array = None
    border: Array = None
    corner: Array = None
    corner_shift: Array = None

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """All real vectors of the length of u and v together."""
        return Real(sum(len(part) for part in (self.diagonal, self.corner) if part is not None))

    def _marginal(self) -> tuple[Array, Array]:
        """Return the factor L of v's precision, and L' times its mean."""
        precision, shift = self.corner, self.corner_shift
        if self.border is not None:
            slopes = self.border * (1 / self.diagonal)[:, None]
            precision = precision - slopes.T @ self.border
            shift = shift - self.diagonal_shift @ slopes
        factor = cholesky(precision)
        return factor, engine.solve_lower(factor, shift)

    def _centre(self, v: Array) -> Array:
        pull = 0.0 if self.border is None else self.border @ v
        return (self.diagonal_shift - pull) * (1 / self.diagonal)

    def sample(self, rng: Rng, size: Any = None) -> Array:
        if size is not None:
            lengths = tuple(np.atleast_1d(size))
            return engine.vmap(self.sample, int(np.prod(lengths)))(rng).reshape(*lengths, -1)
        return self._place(rng.standard_normal)

    def mean(self) -> Array:
        """Return the mean of u and v together."""
        return self._place(lambda _: 0.0)

    def _place(self, noise: Callable[[int], Array]) -> Array:
        v = None
        if self.corner is not None:
            factor, centre = self._marginal()
            z = centre + noise(len(centre))
            v = engine.solve_lower(factor, z, transposed=True)
        if self.diagonal is None:
            return v
        u = self._centre(v) + noise(len(self.diagonal)) * np.sqrt(1 / self.diagonal)
        return u if v is None else np.concatenate([u, v])

    def log_prob(self, x: Array) -> Array:
        split = 0 if self.diagonal is None else len(self.diagonal)
        u, v, total = x[:split], x[split:], -0.5 * len(x) * LOG_2PI
        if self.corner is not None:
            factor, centre = self._marginal()
            z = v @ factor - centre
            total = total + np.sum(np.log(np.diagonal(factor))) - 0.5 * (z @ z)
        if self.diagonal is not None:
            squares = self.diagonal * np.square(u - self._centre(v))
            total = total + 0.5 * np.sum(np.log(self.diagonal) - squares)
        return total


@attrs.frozen(eq=False)
class Rows(Distribution):
    """Independent normal vectors, laid end to end. Each has log-density h'v - v' P v / 2."""

    precision: Array
    shift: Array

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """All real vectors of the length of the rows together."""
        return Real(self.shift.size)

    def _each(self, function: Callable[..., Array], *others: Array) -> Array:
        def row(_: None, own: tuple[Array, ...]) -> tuple[None, Array]:
            return None, function(Arrow(corner=own[0], corner_shift=own[1]), *own[2:])

        return engine.scan(row, None, (self.precision, self.shift, *others))[1]

    def sample(self, rng: Rng, size: Any = None) -> Array:
        draws = self._each(lambda row: row.sample(rng, size))
        return np.moveaxis(draws, 0, -2).reshape(*draws.shape[1:-1], -1)

    def log_prob(self, x: Array) -> Array:
        return np.sum(self._each(Arrow.log_prob, np.reshape(x, self.shift.shape)))


def residual_form(family: type | None) -> Any:
    """Return the function that gives a family's residual and weight, or None."""
    entries = (e for e in reversed(TABLE) if isinstance(e, Residual))
    return next((e.form for e in entries if e.family is family), None)


def _add(total: dict[str, list[Array]], **terms: Array) -> None:
    for name, term in terms.items():
        total.setdefault(name, []).append(term)


def _residuals(
    values: Values, terms: Sequence[str], variables: Sequence[Array]
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each term's residual, its value where the variables are zero, and its weight."""
    for name in terms:
        child = values.result(name)
        if (form := residual_form(type(child))) is None:
            raise Tangled(f"{name} is not normal")
        residual, weight = form(child, values[name])
        require_no_branch([v.node for v in variables])
        if depends(weight, variables):
            raise Tangled(f"the spread of {name} depends on it")
        if not depends(residual, variables):
            continue
        residual = np.broadcast_to(residual, np.broadcast_shapes(residual.shape, np.shape(weight)))
        try:  # all at once, because it may be linear in each and not in both
            affine(residual, {v.node: _ones(v) for v in variables})
        except Tangled as error:
            raise Tangled(f"the mean of {name} {error}") from None
        yield residual, substitute(residual, {v.node: 0.0 for v in variables}), weight


def _outer(slopes: Array) -> Array:
    return slopes[..., :, None] * slopes[..., None, :]


def _ones(like: Array) -> Array:
    return np.ones_like(like)[..., None]


def _totals(parts: dict[str, list[Array]], *needed: str) -> dict[str, Array]:
    if not all(name in parts for name in needed):
        raise Tangled("its conditional is flat")
    return {name: functools.reduce(np.add, terms) for name, terms in parts.items()}


def normal_conditional(
    values: Values, terms: Sequence[str], sparse: str | None, dense: Sequence[str]
) -> Arrow:
    """Return the joint conditional of some variables, at a traced point.

    No term may depend on two elements of the variable ``sparse``.
    """
    u: Any = values[sparse] if sparse else None
    others = [values[name] for name in dense]
    size = sum(v.size for v in others)
    if size > MAX_DENSE:
        raise Tangled(f"more than {MAX_DENSE} of its elements depend on each other")
    ends = np.cumsum([v.size for v in others])
    columns = {
        v.node: np.eye(size)[end - v.size : end].reshape(*v.shape, size)
        for v, end in zip(others, ends)
    }
    parts: dict[str, list[Array]] = {}
    for residual, offset, weight in _residuals(
        values, terms, others if u is None else [u, *others]
    ):
        own = None if u is None else affine(residual, {u.node: _ones(u)})
        slopes = affine(residual, columns) if others else None
        axes, wide = tuple(range(residual.ndim)), np.expand_dims(weight, -1)
        if own is not None:
            owners, own = Owners.of_elements([residual], u), own[..., 0]
            _add(parts, diagonal=owners.collect(weight * (own * own), residual))
            _add(parts, diagonal_shift=-owners.collect(weight * (own * offset), residual))
            if slopes is not None:
                _add(parts, border=owners.collect(wide * (own[..., None] * slopes), residual, 1))
        if slopes is not None:
            _add(parts, corner=np.sum(wide[..., None] * _outer(slopes), axes))
            _add(parts, corner_shift=-np.sum(wide * (slopes * offset[..., None]), axes))
    return Arrow(**_totals(parts, *["diagonal"] * (u is not None), *["corner"] * bool(others)))


def row_conditional(values: Values, terms: Sequence[str], name: str) -> Rows:
    """Return the conditional of a variable, no term of which depends on two of its rows."""
    v = values[name]
    width, count = v.shape[-1], v.size // v.shape[-1]
    rows = np.broadcast_to(np.arange(count).reshape(*v.shape[:-1], 1), v.shape)
    columns = np.broadcast_to(lift(np.eye(width)), (*v.shape, width))
    parts: dict[str, list[Array]] = {}
    for residual, offset, weight in _residuals(values, terms, [v]):
        owners, wide = Owners([residual], {v.node: rows}, count), np.expand_dims(weight, -1)
        slopes: Any = affine(residual, {v.node: columns})
        _add(parts, precision=owners.collect(wide[..., None] * _outer(slopes), residual, 2))
        _add(parts, shift=-owners.collect(wide * (slopes * offset[..., None]), residual, 1))
    return Rows(**_totals(parts, "precision"))
