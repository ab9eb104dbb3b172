"""Any kernel as the update of one block."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel, Stats, Window
from probkit.core.prepared import Prepared
from probkit.core.support import packed
from probkit.core.unconstrained import Unconstrained
from probkit.engine import Array, Rng
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.updates import Update


def off_bounds(u: Array) -> Array:
    """Return an unconstrained position, moved inside where a start lay on a bound."""
    return np.where(np.isinf(u), np.copysign(5.0, u), u)


def example_point(target: Distribution) -> Array:
    """Return some point of a target's support."""
    support = packed(target.support)
    sizes = [part.free_size for part in support.variables.values()]
    whole = [
        np.clip(0.0, *(np.broadcast_to(b, part.shape) for b in part.bounds)).ravel()
        if part.discrete
        else np.zeros(size)
        for part, size in zip(support.variables.values(), sizes)
    ]
    with engine.current_session(), np.errstate(all="ignore"):
        return support.constrain(np.concatenate(whole))[0]


class Given(Distribution):
    """The distribution of a block, given the values of all other variables in ``x``."""

    def __init__(self, target: Distribution, block: Block, x: Array) -> None:
        self._target, self._block, self._x = target, block, x
        self.support = block.support(x)

    def log_prob(self, x: Array) -> Array:
        return self._block.log_prob(self._target, self._block.put(self._x, x))

    def prior(self) -> Distribution | None:
        """Return the block's prior given its parents, if it is one variable of a model."""
        return self._block.prior(self._x)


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
        return [(self.block.text, type(self.kernel).__name__ + self.block.remark + why)]
