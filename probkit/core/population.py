"""The base class of samplers whose chains move by looking at each other."""

from abc import abstractmethod
from collections.abc import Iterator

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.core.kernel import State, Stats
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Array, Rng


class Population(Sampler):
    """A Markov transition of many walkers at once, which are the result's chains.

    A subclass writes :meth:`step` in plain NumPy, and probkit compiles it. It must leave invariant
    the distribution in which the walkers are independent draws from the target. Walkers work on
    the unconstrained variables, and scatter around a given start. A population does not nest.
    """

    __slots__ = ()

    requires: tuple[str, ...] = ("log_prob",)
    unconstrained = True
    uses_gradient = tunes = accepts_noise = False

    @abstractmethod
    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        """Return the next state, and statistics of the step.

        Every array has a row for each walker. ``target.log_prob`` takes any number of rows, and a
        black box gets them as one batch.
        """

    def init(self, target: Distribution, x: Array) -> State:
        """Return the state of one walker at ``x``."""
        return State(x, target.log_prob(x))

    def default_walkers(self, size: int) -> int:
        """Return how many walkers to use in ``size`` dimensions, for a run that does not say."""
        return max(32, 4 * size)

    def default_warmup(self, target: Distribution) -> int:
        """Return the steps of warm-up for a run that does not say."""
        return max(1000, 100 * target.support.size)

    def verify_walkers(self, x: Array) -> None:
        """Raise if walkers that start at the rows of ``x`` could not give the right draws."""

    def verify(self, target: Distribution, x: Array, rng: Rng) -> None:
        """Raise if something that can be seen from one start would make the draws wrong."""

    def schedule(self, total: int) -> Iterator[int]:
        """Yield the lengths of the windows of warm-up. Nothing is tuned, so there is one."""
        yield max(total, 1)

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        raise ArgumentTypeError("A population has no draw(). Call sample().")
