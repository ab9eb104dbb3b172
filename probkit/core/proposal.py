"""The base class of Metropolis-Hastings proposals."""

from abc import ABC, abstractmethod

from probkit.core.errors import ArgumentTypeError
from probkit.core.kernel import Window
from probkit.core.support import Packed
from probkit.engine import Array, Rng, traceable


class Proposal(ABC):
    """A way to suggest the next point, which brings its own Hastings correction.

    It acts on the variables as the user sees them: in their shape where there is one variable,
    and else as one flat vector, in the order in which they were declared.
    """

    __slots__ = ()

    @abstractmethod
    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        """Return a candidate ``y``, and ``log q(x | y) - log q(y | x)``."""

    def propose_with_stats(self, x: Array, rng: Rng) -> tuple[Array, Array, dict[str, Array]]:
        """Like :meth:`propose`, with statistics for ``sample_stats`` and :meth:`adapt` too."""
        move = traceable(self.propose)(x, rng)
        if not (isinstance(move, tuple) and len(move) == 2 and move[1] is not None):
            raise ArgumentTypeError(
                f"{type(self).__name__}.propose must return (y, log_hastings), the latter being "
                "0.0 for a symmetric proposal."
            )
        return *move, {}

    @property
    def tunes(self) -> bool:
        """Whether :meth:`adapt` changes anything."""
        return type(self).adapt is not Proposal.adapt

    @property
    def unconstrained(self) -> bool:
        """Whether it acts on the flat vector of unconstrained variables instead."""
        return False

    @property
    def more_warmup(self) -> int:
        """The steps to add to a default warm-up that has ended having learnt too little."""
        return 0

    def default_warmup(self, size: int) -> int:
        """Return the steps of warm-up in ``size`` dimensions, for a run that does not say."""
        return 1000

    def prepare(self, support: Packed) -> "Proposal":
        """Return a copy that is ready for a target's support, or refuse the support."""
        return self

    def adapt(self, window: Window) -> "Proposal":
        """Return a copy that is tuned to a stretch of warm-up, as :meth:`Kernel.adapt` does."""
        return self
