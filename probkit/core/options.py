"""The keywords that every way of sampling takes."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import numpy as np


class Options(TypedDict, total=False):
    """The keywords of :func:`probkit.sample`, :meth:`Sampler.sample` and :class:`Run`."""

    #: Draws to keep from each chain; by default 1000.
    draws: int
    #: By default 16 Markov chains, or 4 replicates of any other sampler.
    chains: int | None
    #: Steps before the first kept draw; by default the kernel's choice.
    warmup: int | None
    #: Keep the last of every so many steps.
    thin: int
    #: One starting point, a dict for named variables, or a :class:`PerChain`.
    init: Any
    #: Further arguments for a target that is a function.
    args: Iterable[Any]
    #: On one machine and engine a seed gives the same draws, however the run is divided up.
    seed: int | np.random.SeedSequence | np.random.Generator | None
    #: The names of the variables to store; by default all.
    keep: Iterable[str] | str | None
    #: How many threads compiled code may use; by default one for each core.
    threads: int | None
    #: A ``concurrent.futures.Executor``, or a pool with ``map``, to evaluate a black box on.
    executor: Any
    #: None compiles what it can; True raises where it cannot; False runs plain Python.
    compile: bool | None
    #: Whether to show a bar; by default for long runs at a terminal or in a notebook.
    progress: bool | None
    #: Called with each chunk of draws, as inference data. Returning True stops the run.
    callback: Callable[[Any], Any] | None
    #: A :class:`Converged`, to stop before ``draws`` once it is met.
    until: Any
    #: Seconds after which to return what there is.
    timeout: float | None
    #: A folder to stream the run to. The same call resumes from it.
    checkpoint: str | os.PathLike[str] | None
