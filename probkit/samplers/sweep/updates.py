"""The steps that a sweep is made of. Each leaves the target invariant by itself."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel, Stats, Window
from probkit.core.prepared import Prepared
from probkit.core.unconstrained import Unconstrained
from probkit.distributions.conjugacy.derive import Conjugate
from probkit.engine import Array, Rng
from probkit.engine.structure import blank_result
from probkit.samplers.sweep.blocks import Blocks
from probkit.samplers.sweep.local import Block, Given, Marginal

#: How many points a derived conditional is tried at, until one can judge it.
_TRIALS = 3
#: The draws that overrelaxation chooses among. An odd number never leaves a value where it is.
_CANDIDATES = 5
_TINY, _HUGE = 1e-300, 1e300


def off_bounds(u: Array) -> Array:
    """Return an unconstrained position, moved inside where a start lay on a bound."""
    return np.where(np.isinf(u), np.copysign(5.0, u), u)


def _mirrored(value: Array, draws: Array) -> Array:
    """Return the draw whose rank among them all, from the top, is the value's from the bottom.

    This keeps the distribution of the draws (Neal 1998, "Suppressing random walks in Markov chain
    Monte Carlo using ordered overrelaxation").
    """
    pool = np.concatenate([value, draws])
    above = np.sum(pool > pool[:, None], axis=1)
    # Ties, as where draws underflow, share the rank of the highest of them.
    return np.min(np.where(above <= len(draws) - above[0], pool, np.inf))


class Update(ABC):
    """One step of a sweep. Its float and array fields are tuning, as a kernel's are."""

    __slots__ = ()

    #: Whether :meth:`adapt` changes anything.
    tunes = False

    @abstractmethod
    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        """Return the next position and statistics. Those named ``_...`` are only for warm-up."""

    @abstractmethod
    def describe(self) -> list[tuple[str, str]]:
        """Return rows of variables, and how they are updated."""

    def adapt(self, target: Distribution, window: Window) -> "Update":
        return self

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        """Raise if what was derived is wrong near ``x``. Return a point to go on from."""
        return x

    def leaves(self) -> Iterator["Update"]:
        yield self


@attrs.frozen(eq=False)
class Exact(Update):
    """Draws blocks from the conditionals that the target gives."""

    keys: tuple[Any, ...] | None = None
    scan: str = "systematic"

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        blocks = Blocks(target, self.keys)

        def visit(x: Array, i: Array) -> tuple[Array, None]:
            return blocks.redraw(i, x, rng), None

        count = len(blocks)
        if self.scan == "random":
            return engine.scan(visit, x, rng.integers(count, size=count))[0], {}
        if blocks.many:
            return engine.scan(visit, x, np.arange(count))[0], {}
        for i in range(count):
            x = blocks.redraw(i, x, rng)
        return x, {}

    def describe(self) -> list[tuple[str, str]]:
        names = "each variable" if self.keys is None else ", ".join(map(str, self.keys))
        return [(names, "exact, from the target's own conditional")]


@attrs.frozen(eq=False)
class Derived(Update):
    """Draws a block from a conditional that conjugacy gave."""

    block: Block
    conjugate: Conjugate
    #: For one number that would follow its neighbours closely: move it to the far side instead.
    overrelaxed: bool = False

    def _put(self, conditional: Distribution, x: Array, value: Array) -> Array:
        low, high = conditional.support.bounds
        if conditional.support.discrete:
            return self.block.put(x, value)
        # Under a vague prior a draw can round to a bound, where densities are infinite.
        if not engine.is_traced(low, high) and np.all(low == 0):
            value = np.clip(value, _TINY, np.where(high == 1, 1 - 2.0**-53, _HUGE)[()])
        # If the other variables make a precision matrix singular to rounding, stay.
        value = np.reshape(value, -1)
        return self.block.put(x, np.where(np.isfinite(value), value, self.block.get(x)))

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        conditional = self.conjugate.at(self.block.point(x))
        if self.overrelaxed:
            value = _mirrored(self.block.get(x), np.ravel(conditional.sample(rng, _CANDIDATES)))
        else:
            value = engine.traceable(conditional.sample)(rng)
        return self._put(conditional, x, value), {}

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        for _ in range(_TRIALS):
            conditional = self.conjugate.at(self.block.point(x))
            y = self._put(conditional, x, conditional.sample(rng))
            if not conditional.provides("log_prob"):
                return y
            new, old = (conditional.support.unpack(self.block.get(p)) for p in (y, x))
            claimed = [np.sum(conditional.log_prob(new)), -np.sum(conditional.log_prob(old))]
            judged, x = self.block.confirm(target, x, y, claimed, "conditional"), y
            if judged:
                break
        return x

    def describe(self) -> list[tuple[str, str]]:
        family = self.conjugate.family
        how = "from its prior" if family == "its prior" else f"conjugate {family}"
        return [(self.block.text, f"exact, {how}" + ", overrelaxed" * self.overrelaxed)]


@attrs.frozen(eq=False)
class Nested(Update):
    """Takes one step of any kernel, whose target is a block's distribution given the rest."""

    block: Block
    kernel: Kernel
    #: Why the block has no exact conditional, if it was not given its kernel.
    reason: str = ""

    @property
    def tunes(self) -> bool:  # type: ignore[override]
        return self.kernel.tunes

    def enter(self, target: Distribution, x: Array) -> tuple[Given, Distribution, Array]:
        """Return the block's distribution, that as the kernel sees it, and its position there."""
        given, value = Given(target, self.block, x), self.block.get(x)
        if not self.kernel.unconstrained:
            return given, given, value
        with np.errstate(all="ignore"):
            return given, Unconstrained(given), off_bounds(given.support.unconstrain(value))

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        kernel, (given, space, u) = self.kernel, self.enter(target, x)
        state, stats = engine.traceable(kernel.step)(space, kernel.init(space, u), rng)
        if np.shape(state.x) != np.shape(u):
            raise ArgumentError(
                f"{type(kernel).__name__}.step gave a position of shape {np.shape(state.x)} for "
                f"the block {self.block.text}, whose positions have shape {np.shape(u)}."
            )
        value = given.support.constrain(state.x)[0] if kernel.unconstrained else state.x
        seen = {"_x": state.x, "_grad": state.grad} if kernel.tunes else {}
        own = {**stats, **{name: v for name, v in seen.items() if v is not None}}
        return self.block.put(x, value), {self._key(name): v for name, v in own.items()}

    def _key(self, name: str) -> str:
        return f"_{self.block.label}:{name}" if name[:1] == "_" else f"{self.block.label}_{name}"

    def own(self, stats: Any) -> Stats:
        """Return the kernel's statistics under the names that it gave them."""
        prefixes = f"{self.block.label}_", f"_{self.block.label}:"
        return {k.removeprefix(p): v for k, v in stats.items() for p in prefixes if k.startswith(p)}

    def adapt(self, target: Distribution, window: Window) -> "Nested":
        stats = self.own(window.stats)
        x, grad = stats.pop("_x"), stats.pop("_grad", None)
        space = self.enter(target, window.x[0, -1])[1]
        tuned = self.kernel.adapt(space, attrs.evolve(window, x=x, grad=grad, stats=stats))
        if not isinstance(tuned, Kernel):
            name = type(self.kernel).__name__
            raise ArgumentTypeError(f"{name}.adapt must return a kernel, not {tuned!r}.")
        return attrs.evolve(self, kernel=tuned)

    def missing_gradient(self, target: Distribution, x: Array) -> str | None:
        """Say why the block's log-density has no gradient, if it has none."""
        if self.block.variables.discrete:
            return "it has discrete variables"
        with engine.current_session().compiling():
            density = engine.Function(lambda value: Given(target, self.block, x).log_prob(value))
            return engine.missing_gradient(density, self.block.get(x))

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        if self.kernel.uses_gradient:
            if type(target) is Prepared and getattr(target.source, "grad", None):
                target.missing_gradient(x)  # checks and attaches the given one
            if reason := self.missing_gradient(target, x):
                raise ArgumentError(
                    f"{type(self.kernel).__name__} needs the gradient of the log-density in "
                    f"{self.block.text}, but {reason}. Give that block Slice(), or leave it out."
                )
        self.kernel.verify(*self.enter(target, x)[1:], rng)
        return x

    def describe(self) -> list[tuple[str, str]]:
        why = f" ({self.reason})" if self.reason else ""
        out = (
            f", with {self.block.others.text} integrated out"
            if isinstance(self.block, Marginal)
            else ""
        )
        return [(self.block.text, type(self.kernel).__name__ + out + why)]


@attrs.frozen(eq=False)
class Sweep(Update):
    """Applies updates in order, or in a random order."""

    updates: tuple[Update, ...]
    scan: str

    @property
    def tunes(self) -> bool:  # type: ignore[override]
        return any(update.tunes for update in self.updates)

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        def visit(update: Update, carry: tuple[Array, Stats]) -> tuple[Array, Stats]:
            y, stats = update.apply(target, carry[0], rng)
            if clash := set(stats) & set(carry[1]) if self.scan == "systematic" else None:
                raise ArgumentError(f"Two blocks report {min(clash)!r}. Rename a variable.")
            return y, {**carry[1], **stats}

        def in_order() -> tuple[Array, Stats]:
            carry: tuple[Array, Stats] = x, {}
            for update in self.updates:
                carry = visit(update, carry)
            return carry

        def visit_any(carry: tuple[Array, Stats], i: Array) -> tuple[Any, None]:
            for j, update in enumerate(self.updates):
                carry = engine.when(i == j, functools.partial(visit, update), carry)
            return carry, None

        if self.scan == "systematic":
            return in_order()
        stats = blank_result(in_order)[1] if engine.tracing() else {}
        return engine.scan(visit_any, (x, stats), np.argsort(rng.random(len(self.updates))))[0]

    def adapt(self, target: Distribution, window: Window) -> "Sweep":
        updates = tuple(u.adapt(target, window) if u.tunes else u for u in self.updates)
        return attrs.evolve(self, updates=updates)

    def describe(self) -> list[tuple[str, str]]:
        return [row for update in self.updates for row in update.describe()]

    def leaves(self) -> Iterator[Update]:
        for update in self.updates:
            yield from update.leaves()
