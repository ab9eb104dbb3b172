"""Markov kernels: their base class, their state, and the one rule for accepting a move."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeVar

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Array, Rng

Stats = dict[str, Array]


@attrs.frozen(eq=False)
class State:
    """Where one chain is. Tuning belongs to the kernel, never here."""

    #: The position, as one flat vector of floats.
    x: Array
    #: The target's log-density there.
    log_prob: Array
    #: Its gradient, if the kernel uses one.
    grad: Array | None = None


@attrs.frozen(eq=False)
class Window:
    """A stretch of warm-up. Every array has the shape (chain, step, ...)."""

    x: Array
    log_prob: Array
    grad: Array | None
    stats: Mapping[str, Array]
    #: The steps of warm-up so far, this window's included.
    done: int
    #: The steps of warm-up in all.
    total: int


class Kernel(Sampler):
    """A Markov transition that leaves the target that it is handed invariant.

    A subclass writes :meth:`step` in plain NumPy for one chain, and probkit compiles it. The
    target is an argument and never a field, so kernels nest: whoever changes the target or the
    position calls :meth:`init` again.
    """

    __slots__ = ()

    requires: tuple[str, ...] = ("log_prob",)
    #: Why the kernel would be wrong inside another, if it would be.
    cannot_nest: ClassVar[str] = ""
    #: Whether it stays exact if the density is only an unbiased estimate. Else noise is refused.
    accepts_noise: ClassVar[bool] = False

    @property
    def uses_gradient(self) -> bool:
        """Whether states carry ``grad``. A subclass may simply set it, and the next two."""
        return False

    @property
    def unconstrained(self) -> bool:
        """Whether the target is first transformed to all real vectors, Jacobian included."""
        return self.uses_gradient

    @property
    def tunes(self) -> bool:
        """Whether :meth:`adapt` changes anything. If so, chains scatter around a given start."""
        return type(self).adapt is not Kernel.adapt

    @property
    def more_warmup(self) -> int:
        """The steps to add to a default warm-up that has ended having learnt too little."""
        return 0

    @abstractmethod
    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        """Return the next state, and statistics of the step for ``sample_stats``.

        A statistic whose name starts with an underscore goes only to :meth:`adapt`.
        """

    def init(self, target: Distribution, x: Array) -> State:
        """Return the state at ``x``."""
        if self.uses_gradient:
            return State(x, *engine.value_and_grad(target.log_prob)(x))
        return State(x, target.log_prob(x) if target.provides("log_prob") else 0.0)

    def adapt(self, target: Distribution, window: Window) -> "Kernel":
        """Return a copy that is tuned to a stretch of warm-up of all chains.

        This is ordinary NumPy. The copy's float and array fields are inputs of the compiled step,
        so changing them compiles nothing.
        """
        return self

    def restarts(self, window: Window) -> Array | None:
        """Return, for each chain, the chain whose state it continues from; None for its own.

        This is for chains that warm-up has left stranded where the target has no mass.
        """
        return None

    def prepare(self, target: Distribution, rng: Rng) -> "Kernel":
        return self

    def verify(self, target: Distribution, x: Array, rng: Rng) -> None:
        """Raise if something that can be seen from the start ``x`` would make the draws wrong."""

    def default_warmup(self, target: Distribution) -> int:
        """Return the steps of warm-up for a run that does not say."""
        return 1000

    def schedule(self, total: int) -> Iterator[int]:
        """Return the lengths of the windows of warm-up: short at first, to find the scale."""
        return growing_windows(divisor=6, longest=total // 20)

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        raise ArgumentTypeError("A kernel has no draw(). Call sample(), or init() and step().")


def growing_windows(divisor: int, longest: int) -> Iterator[int]:
    """Yield lengths that are the steps so far over ``divisor``: up to ``longest``, at least 5."""
    done = 0
    while True:
        length = max(5, min(done // divisor, longest))
        done += length
        yield length


AnyState = TypeVar("AnyState", bound=State)


def metropolis_accept(
    state: AnyState, new: AnyState, log_hastings: Array, rng: Rng
) -> tuple[AnyState, Stats]:
    """Move to ``new`` with probability ``min(1, p(new) / p(state) * exp(log_hastings))``.

    A ratio that is NaN rejects, except that any point with a density beats one without.

    Returns:
        The next state, and the statistics ``accepted`` and ``acceptance_rate``.
    """
    if not isinstance(new, State):
        raise ArgumentTypeError(
            f"metropolis_accept takes two states, not a {type(new).__name__}. Make the second with "
            "self.init(target, x)."
        )
    with np.errstate(all="ignore"):
        log_ratio = np.subtract(new.log_prob, state.log_prob) + np.sum(log_hastings)
        escapes = np.equal(state.log_prob, -np.inf) & np.greater(new.log_prob, -np.inf)
        rate = np.where(log_ratio < 0, np.exp(log_ratio), (log_ratio >= 0) | escapes)[()]
        # Comparing logarithms spares the next step from waiting for the exponential above.
        accepted = (log_ratio > -rng.standard_exponential()) | escapes
    return engine.select(accepted, new, state), {"accepted": accepted, "acceptance_rate": rate}
