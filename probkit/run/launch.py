"""From a run's arguments to a runner that is ready to work."""

from typing import Any

from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel
from probkit.core.population import Population
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.run import memory
from probkit.run.chains import Chains
from probkit.run.choice import choose_sampler
from probkit.run.replicates import Replicates
from probkit.run.request import as_sampler, as_target, check_requirements
from probkit.run.runner import Runner
from probkit.run.settings import Settings
from probkit.run.walkers import Walkers

#: How each base class of sampler is run, the most specific first.
_RUNNERS: list[tuple[type, type[Runner]]] = [
    (Kernel, Chains),
    (Population, Walkers),
    (Sampler, Replicates),
]


def launch(target: Any, named: Sampler | str | None, settings: Settings) -> tuple[Runner, Sampler]:
    """Return the runner, and its sampler as that was before it saw the target."""
    sampler = None if named is None else as_sampler(named)
    target = as_target(target, settings, sampler)
    size = 64 * (settings.chains or 1) * (target.support.size + 4)
    memory.require(size, "The chains' states", "Use fewer chains.")
    flat = Chains.prepare_target(target)
    if sampler is not None:
        runner = _build(sampler, flat, settings)
        if not runner.markov:
            _refuse_markov_keywords(sampler, settings)
        return runner, sampler
    sampler = choose_sampler(flat, settings)
    try:
        return _build(sampler, flat, settings), sampler
    except ArgumentError:  # the compiled density may have proved wrong, and its gradient with it
        other = choose_sampler(flat, settings)
        if type(other) is type(sampler):
            raise
    return _build(other, flat, settings), other


def _build(sampler: Sampler, flat: Prepared, settings: Settings) -> Runner:
    check_requirements(sampler, flat.source)
    runner = next(runner for base, runner in _RUNNERS if isinstance(sampler, base))
    return runner(sampler, flat if runner.markov else runner.prepare_target(flat.source), settings)


def _refuse_markov_keywords(sampler: Sampler, settings: Settings) -> None:
    unused = {"warmup": settings.warmup, "init": settings.init, "thin": settings.thin - 1 or None}
    for name in (name for name, value in unused.items() if value is not None):
        hint = " Density(fn, Real(shape)) gives a function its shape." * (name == "init")
        raise ArgumentError(
            f"{type(sampler).__name__} is no Markov chain, so {name} means nothing to it. "
            f"Leave it out.{hint}"
        )
