"""Particles on the way from a prior to a posterior: drawing, moving and resampling them."""

import itertools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import Kernel, State, Stats
from probkit.core.prepared import Prepared
from probkit.core.unconstrained import Unconstrained
from probkit.engine import Array, Function, Rng, tree
from probkit.samplers.tempering.ladder import form_of
from probkit.samplers.tempering.references import Prior
from probkit.samplers.tempering.tempered import Tempered, blank_stats, explore


@attrs.frozen(eq=False)
class Particles:
    """Points as the kernel sees them, with the posterior's log-density and the log-likelihood."""

    x: Array
    value: Array
    log_likelihood: Array

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Array) -> "Particles":
        return Particles(self.x[index], self.value[index], self.log_likelihood[index])


#: Takes some steps from each particle. It also returns the last states and statistics.
Move = Callable[[Particles, int, Rng], tuple[Particles, State, Stats]]


class Path:
    """A model's tempered posteriors. A move is traced once, for all temperatures and tunings."""

    def __init__(self, target: Prepared, free: bool) -> None:
        self._target, self._free = target, free
        self._space: Distribution = Unconstrained(target) if free else target
        self._prior = Prior(target, free)
        self._draw = Function(self._draw_one, "SMC's first particles")
        self._restore = Function(self._restore_one, "the variables' transforms")
        self._moves: dict[Any, Function] = {}

    def at(self, beta: Array) -> Tempered:
        return Tempered(self._space, self._prior, beta)

    def draw(self, n: int, rng: Rng) -> Particles:
        """Draw ``n`` particles from the prior, and return those that have any likelihood."""
        particles: Particles = self._draw.rows(n, rng)
        return particles[particles.log_likelihood > -np.inf]

    def mover(self, kernel: Kernel, beta: float, x: Array) -> Move:
        """Return a kernel's move at one temperature. ``x`` is any particle's position."""
        form, leaves = form_of(kernel), tree.leaves(kernel, tree.TUNABLE)
        numbers = np.concatenate([[beta], *map(np.ravel, leaves)])  # each input adds to a call
        if form not in self._moves:
            self._moves[form] = self._function(kernel, beta, x)
        rows = self._moves[form].rows
        return lambda old, steps, rng: rows(len(old), old, rng, steps, numbers, shared=2)

    def restore(self, particles: Particles) -> Array:
        """Return the particles' points as the user sees them."""
        return self._restore.rows(len(particles), particles)[0]

    def confirm(self, particles: Particles) -> bool:
        """Say whether Python agrees with the compiled density at a few particles."""
        some = [self._restore_one(particles[i]) for i in {0, len(particles) - 1}]
        return self._target.confirm(*zip(*some))

    def _draw_one(self, rng: Rng) -> Particles:
        x = self._prior.sample(rng)
        return Particles(x, *self.at(0.0).untemper(x, 0.0))

    def _restore_one(self, particle: Particles) -> tuple[Array, Array]:
        x = particle.x
        x, log_jacobian = self._target.support.constrain(x) if self._free else (x, 0.0)
        return x, particle.value - log_jacobian

    def _function(self, example: Kernel, beta: float, x: Array) -> Function:
        blank = blank_stats(example, self.at(beta), x, np.random.Generator(np.random.PCG64(0)))

        likes = [np.asarray(leaf) for leaf in tree.leaves(example, tree.TUNABLE)]
        edges = itertools.pairwise(itertools.accumulate((like.size for like in likes), initial=1))
        parts = [(slice(*ends), like.shape, like.dtype) for ends, like in zip(edges, likes)]

        def move(old: Particles, rng: Rng, steps: Array, numbers: Array) -> Any:
            leaves = (numbers[at].reshape(shape).astype(dtype)[()] for at, shape, dtype in parts)
            kernel, target = tree.rebuild(example, leaves, tree.TUNABLE), self.at(numbers[0])
            state, stats = explore(kernel, target, old.x, old.value, steps, blank, rng)
            return Particles(state.x, *target.untemper(state.x, state.log_prob)), state, stats

        return engine.Function(move, f"{type(example).__name__}.step")
