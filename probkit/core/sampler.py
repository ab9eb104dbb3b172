"""The base class of every sampling algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Unpack

import attrs

from probkit.core.distribution import Distribution
from probkit.core.options import Options
from probkit.engine import Array, Rng


@attrs.frozen(eq=False)
class Draws:
    """What one chain of a :class:`Sampler` produced."""

    #: The points, of shape ``(n, *target.shape)``.
    x: Array
    #: An unnormalised log weight for each, whose exponential has the evidence as its mean.
    log_weight: Array | None = None
    #: Arrays with a row for each draw, for ``sample_stats``.
    stats: Mapping[str, Array] | None = None


class Sampler(ABC):
    """An algorithm that turns a target into draws.

    A subclass writes :meth:`draw`, for one chain. Chains, seeds, progress and the result are the
    driver's work. For a Markov chain, subclass :class:`Kernel`.
    """

    __slots__ = ()

    #: The methods that a target must define.
    requires: tuple[str, ...] = ()
    #: False for a design that needs its ``n`` in advance, so that a run cannot be continued.
    extendable: ClassVar[bool] = True
    #: True if the draws are independent, so that the driver may ask for them in blocks of its own
    #: choosing, and on several threads once all that ``draw`` maps has compiled. That bounds
    #: memory, and makes them the same however the run is divided up.
    independent: ClassVar[bool] = False
    #: True if chains must be resampled together, because their weights differ only between them.
    pooled: ClassVar[bool] = False

    @abstractmethod
    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        """Return ``n`` draws. It runs as Python, and gets its speed from :func:`vmap`."""

    def prepare(self, target: Distribution, rng: Rng) -> "Sampler":
        """Return the sampler to run on ``target``, or refuse the target. Called once, first."""
        return self

    def example_point(self) -> Any:
        """Return a point whose shapes a bare function is to take, if the sampler implies them."""
        return None

    def summarize(self, stats: Mapping[str, Array]) -> dict[str, Any]:
        """Return figures for the result's attributes, from its statistics as (chain, draw)."""
        return {}

    def problems(self, stats: Mapping[str, Array]) -> list[str]:
        """Return a warning for each sign of trouble in the statistics."""
        return []

    def sample(self, target: Any, **options: Unpack[Options]) -> Any:
        """Run on ``target``, and return ArviZ's inference data. See :func:`probkit.sample`."""
        from probkit.api import sample

        return sample(target, self, **options)
