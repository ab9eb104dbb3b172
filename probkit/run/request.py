"""From what users pass to a target and a sampler that fit each other."""

from typing import Any

import attrs

from probkit.core import registry
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.sampler import Sampler
from probkit.core.support import Support
from probkit.distributions import from_scipy
from probkit.distributions.density import Density
from probkit.run.settings import Settings


def as_target(value: Any, settings: Settings, sampler: Sampler | None = None) -> Distribution:
    """Return a distribution, a SciPy distribution or a function as a target with known shapes."""
    target = value if isinstance(value, Distribution) else from_scipy(value)
    if target is None:
        if isinstance(value, type) or not callable(value):
            hint = " Call the class to make one." if isinstance(value, type) else ""
            raise ArgumentTypeError(
                "The target must be a distribution, from probkit or scipy.stats, or a log-density "
                f"function, not {value!r}.{hint}"
            )
        target = Density(value, args=settings.args)
    elif not (isinstance(settings.args, tuple | list) and len(settings.args) == 0):
        if not isinstance(target, Density) or target.args:
            raise ArgumentError(f"args is for a log-density function, not for {target!r}.")
        target = attrs.evolve(target, args=settings.args)
    start = settings.first_point
    if start is None and sampler is not None and isinstance(target, Density):
        start = sampler.example_point()
    target = target.with_start(start)
    if not isinstance(target.support, Support):
        raise ArgumentTypeError(f"support must be one such as Real(3), not {target.support!r}.")
    return target


def as_sampler(value: Any) -> Sampler:
    """Return a sampler, given one or its registered name."""
    if isinstance(value, str):
        return registry.samplers.create(value)
    if not isinstance(value, Sampler):
        hint = " Call the class to make one." if isinstance(value, type) else ""
        raise ArgumentTypeError(f"sampler must be a Sampler or its name, not {value!r}.{hint}")
    return value


def check_requirements(sampler: Sampler, target: Distribution) -> None:
    """Refuse a target that lacks a method which the sampler needs."""
    for capability in sampler.requires:
        if not target.provides(capability):
            raise ArgumentTypeError(
                f"{type(sampler).__name__} needs a target with {capability}(), which "
                f"{type(target).__name__} does not define. Leave the sampler out to get one that "
                "fits."
            )
