"""The affine-invariant ensemble sampler."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import State, Stats, metropolis_accept
from probkit.core.population import Population
from probkit.core.registry import register
from probkit.engine import Array, Rng
from probkit.samplers.moves import DifferentialEvolutionMove, Move, StretchMove

_NAMES: dict[str, type[Move]] = {
    "stretch": StretchMove,
    "differential_evolution": DifferentialEvolutionMove,
    "de": DifferentialEvolutionMove,
}


def _as_move(value: Any) -> Move:
    if isinstance(value, str) and value in _NAMES:
        return _NAMES[value]()
    if not isinstance(value, Move):
        error = ArgumentError if isinstance(value, str) else ArgumentTypeError
        raise error(f"A move must be a probkit Move or one of {list(_NAMES)}, not {value!r}.")
    return value


def _as_moves(value: Any) -> tuple[tuple[Move, float], ...]:
    if value is None:
        value = {"differential_evolution": 0.8, "stretch": 0.2}
    if isinstance(value, Mapping):
        value = list(value.items())
    items = value if isinstance(value, list | tuple) else [value]
    pairs = [p if isinstance(p, list | tuple) and len(p) == 2 else (p, 1.0) for p in items]
    weights = as_floats([weight for _, weight in pairs], "The moves' weights")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ArgumentError(f"Ensemble needs moves with positive weights, not {value!r}.")
    return tuple((_as_move(m), float(w)) for (m, _), w in zip(pairs, weights) if w)


@register("ensemble")
@attrs.frozen(eq=False)
class Ensemble(Population):
    """Moves each half of the walkers in turn, with proposals that are built from the other half.

    This is emcee's algorithm (Foreman-Mackey, Hogg, Lang and Goodman 2013). It needs no gradient
    and no tuning, and does as well on any linear transform of a target. It is slow on curved
    targets and in many dimensions, and a walker that starts in a far, poor mode may never leave.
    ``chains`` sets the number of walkers, which must be at least twice the dimension.

    Args:
        moves: A :class:`Move`, ``"stretch"`` or ``"differential_evolution"``; or a list of them,
            or of pairs of one and its weight. By default four in five moves are the latter.

    >>> import probkit as pk
    >>> idata = pk.Ensemble().sample(lambda x: -x @ x / 2, init=[0.0, 0.0], seed=1)
    >>> idata.posterior["x"].shape
    (32, 1000, 2)
    """

    moves: tuple[tuple[Move, float], ...] = attrs.field(default=None, converter=_as_moves)

    def prepare(self, target: Distribution, rng: Rng) -> "Ensemble":
        if target.support.discrete:
            raise ArgumentError(
                "Ensemble cannot move discrete variables. Use MetropolisHastings or Slice."
            )
        return self

    def verify_walkers(self, x: Array) -> None:
        count, size = x.shape
        if count < max(2 * size, 4):
            raise ArgumentError(
                f"Ensemble needs at least {max(2 * size, 4)} walkers for {size} dimensions, not "
                f"{count}. Raise chains, or leave it out."
            )
        offsets = x - x[0]
        spread = abs(offsets).max(axis=0)
        rank = np.linalg.matrix_rank(offsets / np.where(spread > 0, spread, 1.0), rtol=1e-8)
        if rank < size:
            raise ArgumentError(
                f"The walkers start in a subspace of {rank} of the {size} dimensions, such as a "
                "point or a line, and could never leave it. Scatter them in every direction, or "
                "give one point as init."
            )

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        def part(rows: slice) -> State:
            return State(state.x[rows], state.log_prob[rows])

        middle = len(state.x) // 2
        first = self._update(target, part(slice(middle)), state.x[middle:], rng)
        second = self._update(target, part(slice(middle, None)), first[0].x, rng)
        return engine.tree.map_leaves(lambda *halves: np.concatenate(halves), first, second)  # type: ignore[no-any-return]

    def _update(
        self, target: Distribution, half: State, others: Array, rng: Rng
    ) -> tuple[State, Stats]:
        y, log_hastings, total = half.x, np.zeros(len(half.x)), 0.0
        # Each move replaces those before it with its share of the weight so far.
        for move, weight in self.moves:
            total += weight
            chosen = rng.random(len(half.x)) < weight / total
            candidates, terms = engine.traceable(move.propose)(half.x, others, rng)
            y = np.where(chosen[:, None], candidates, y)
            log_hastings = np.where(chosen, terms, log_hastings)
        new = State(y, target.log_prob(y))
        if engine.tracing():
            return engine.vmap(metropolis_accept)(half, new, log_hastings, rng)  # type: ignore[no-any-return]
        rows = zip(engine.rows_of(half), engine.rows_of(new), log_hastings)
        return engine.stack_rows([metropolis_accept(a, b, term, rng) for a, b, term in rows])  # type: ignore[no-any-return]
