"""The No-U-Turn sampler."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import State, Stats
from probkit.core.registry import register
from probkit.engine import Array, Rng
from probkit.samplers.dynamics.hamiltonian import Hamiltonian, Phase


@attrs.frozen(eq=False)
class _Span:
    """The momenta at the two ends of a stretch of trajectory, and their sum over all of it."""

    first: Array
    last: Array
    total: Array

    def join(self, later: "_Span") -> tuple["_Span", Array]:
        """Return the joined span, and whether it turns back: as a whole, or across the joint."""
        whole = _Span(self.first, later.last, self.total + later.total)
        left = _Span(self.first, later.first, self.total + later.first)
        right = _Span(self.last, later.last, self.last + later.total)
        return whole, ~(whole.onward & left.onward & right.onward)

    @property
    def onward(self) -> Array:
        return (self.total @ self.first > 0) & (self.total @ self.last > 0)


@attrs.frozen(eq=False)
class _Tree:
    """A stretch of trajectory, with one of its points drawn in proportion to their weights."""

    edge: Phase
    span: _Span
    draw: State
    energy: Array
    weight: Array
    #: The steps taken, and the sum of their acceptance probabilities.
    steps: Array = 0
    acceptance: Array = 0.0
    turned: Array = np.False_
    diverging: Array = np.False_
    walled: Array = np.False_

    @property
    def sound(self) -> Array:
        return ~(self.turned | self.diverging | self.walled)


def _depth(value: Any) -> int:
    if as_count(value, "max_depth") > 30:
        raise ArgumentError(f"max_depth must be at most 30, not {value}.")
    return int(value)


@register("nuts")
@attrs.frozen(eq=False)
class NUTS(Hamiltonian):
    """Doubles a trajectory, forwards or backwards at random, until it turns back on itself.

    The next state is drawn from the trajectory in proportion to its density, favouring the newer
    half (Hoffman and Gelman 2014; Betancourt 2017, "A conceptual introduction to Hamiltonian Monte
    Carlo", appendix A). Divergences mark curvature that the step size cannot follow, and so a
    region that the draws may miss.

    Args:
        target_accept: The mean acceptance rate that the step size is tuned to. Warm-up aims higher
            if it meets divergences.
        metric: ``"auto"`` chooses between diagonal, low-rank and dense by their estimated cost.
            ``"diagonal"`` and ``"dense"`` (in up to 64 directions) force the choice.
        max_depth: The most doublings.

    >>> import probkit as pk
    >>> idata = pk.NUTS().sample(pk.Gamma(3, rate=1), seed=1)
    >>> round(float(idata.posterior["x"].mean()))
    3
    """

    max_depth: int = attrs.field(default=10, kw_only=True, converter=_depth)

    def travel(
        self, target: Distribution, start: Phase, step_size: Array, rng: Rng
    ) -> tuple[State, Stats]:
        energy, p = start.energy, start.momentum

        def unfinished(loop: tuple[Any, ...]) -> Array:
            depth, tree = loop[:2]
            return tree.sound & (depth < self.max_depth) & (1 << depth <= self._tuning.limit)

        def double(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            depth, tree, far, stride = loop
            flip = rng.random() < 0.5
            near, far = engine.select(flip, (far, tree.edge), (tree.edge, far))
            stride = np.where(flip, -stride, stride)
            new = self._extend(target, near, stride, 1 << depth, start, rng)
            span, turned = _Span(far.momentum, near.momentum, tree.span.total).join(new.span)
            jump = new.sound & (rng.random() * tree.weight < new.weight)
            tree = _Tree(
                new.edge,
                span,
                *engine.select(jump, (new.draw, new.energy), (tree.draw, tree.energy)),
                tree.weight + new.weight,
                tree.steps + new.steps,
                tree.acceptance + new.acceptance,
                turned | new.turned,
                new.diverging,
                new.walled,
            )
            return depth + 1, tree, far, stride

        root = _Tree(start, _Span(p, p, p), start.state, energy, 1.0)
        tree = engine.while_loop(unfinished, double, (0, root, start, step_size))[1]
        return tree.draw, {
            "_fidelity": (tree.acceptance + 0.6 * tree.walled) / tree.steps,
            "acceptance_rate": tree.acceptance / tree.steps,
            "diverging": tree.diverging,
            "energy": tree.energy,
            "n_steps": tree.steps,
            "reached_max_treedepth": tree.sound,
            "step_size": step_size,
            "tree_depth": np.sum(tree.steps >= 2 ** np.arange(self.max_depth)),
        }

    def _extend(
        self,
        target: Distribution,
        edge: Phase,
        stride: Array,
        count: Array,
        start: Phase,
        rng: Rng,
    ) -> _Tree:
        """Take ``count`` steps from an edge, stopping if any half, quarter and so on turns back.

        In place of recursion, ``waiting[k]`` holds a span of 2**k points until its twin is done.
        """

        def add_point(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            n, tree, waiting = loop
            point = self.leapfrog(target, tree.edge, stride)
            error, p = point.energy - start.energy, point.momentum
            diverging, walled = point.faults(start)
            weight = np.where(diverging | walled, 0.0, np.exp(np.minimum(-error, 500)))

            def join(merge: tuple[Any, ...]) -> tuple[Any, ...]:
                level, first, total, turned = merge
                earlier = _Span(*(engine.take_rows(part, level) for part in waiting))
                span, turns = earlier.join(_Span(first, p, total))
                return level + 1, span.first, span.total, turned | turns

            merge = engine.while_loop(lambda m: (n >> m[0]) & 1 == 1, join, (0, p, p, np.False_))
            level, first, total, turned = merge
            waiting = tuple(
                engine.put_row(*pair, level) for pair in zip(waiting, (first, p, total))
            )
            chosen = rng.random() * (tree.weight + weight) < weight
            tree = _Tree(
                point,
                _Span(first, p, total),
                *engine.select(chosen, (point.state, point.energy), (tree.draw, tree.energy)),
                tree.weight + weight,
                tree.steps + 1,
                tree.acceptance + np.minimum(weight, 1.0),
                turned,
                diverging,
                walled,
            )
            return n + 1, tree, waiting

        unset = engine.empty(edge.momentum.shape)
        empty = _Tree(edge, _Span(unset, unset, unset), State(unset, 0.0, unset), 0.0, 0.0)
        waiting = tuple(engine.empty((self.max_depth, len(unset))) for _ in range(3))
        loop = engine.while_loop(
            lambda s: (s[0] < count) & s[1].sound, add_point, (0, empty, waiting)
        )
        return loop[1]

    def problems(self, stats: Mapping[str, Any]) -> list[str]:
        found, capped = Hamiltonian.problems(self, stats), np.mean(stats["reached_max_treedepth"])
        if capped > 0.2:
            found.append(
                f"{capped:.0%} of trajectories reached max_depth={self.max_depth} without turning "
                "back. The target may be improper, or nearly flat in some direction: check that "
                "every variable has a prior or is pinned down by data."
            )
        return found
