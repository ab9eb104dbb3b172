"""Which samplers may run inside another."""

from typing import Any, cast

from probkit.core import registry
from probkit.core.errors import ArgumentTypeError
from probkit.core.kernel import Kernel
from probkit.core.sampler import Sampler


def as_nested_kernel(value: Any, parent: str) -> Kernel:
    """Return a kernel, given one or its registered name, or say why ``parent`` cannot run it."""
    cls = registry.samplers[value] if isinstance(value, str) else type(value)
    if not issubclass(cls, Sampler):
        hint = " Call the class to make one." if isinstance(value, type) else ""
        raise ArgumentTypeError(
            f"{parent} takes a kernel, such as NUTS() or MetropolisHastings(proposal), not "
            f"{value!r}.{hint}"
        )
    reason = "it makes a whole set of draws, and has no step that moves one given point"
    if issubclass(cls, Kernel):
        reason = cls.cannot_nest
    if reason:
        raise ArgumentTypeError(
            f"{cls.__name__} cannot run inside {parent}: {reason}. Use a kernel such as NUTS(), "
            "Slice() or MetropolisHastings() there."
        )
    return cast(Kernel, registry.samplers.create(value) if isinstance(value, str) else value)
