"""What the tests of the driver share: small targets, comparisons, and child processes."""

import multiprocessing
import os
import warnings

import attrs
import numpy as np
import pytest

import probkit as pk

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")
WALK = pk.MetropolisHastings(pk.RandomWalk(1.5))


def bowl(x):
    return -np.sum((x / np.array([1.0, 3.0])) ** 2) / 2


@attrs.frozen
class AddOne(pk.Kernel):
    """Its position counts its steps."""

    def step(self, target, state, rng):
        return self.init(target, state.x + 1), {}


def finish(*args, **options):
    """Like ``pk.sample``, without the warnings that a short run deserves."""
    return pk.Run(*args, **options).advance().result()


def values(idata, name="x"):
    return idata.posterior[name].values


def assert_same_draws(first, second):
    for group in ("posterior", "sample_stats", "weighted"):
        assert hasattr(first, group) == hasattr(second, group)
        if hasattr(first, group):
            assert first[group].equals(second[group]), group


def forked(function, *args):
    """Start a child, which shares the imports and the compiled code of this process."""
    process = multiprocessing.get_context("fork").Process(target=function, args=args, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads that are not probkit's
        process.start()
    return process


def in_child(function):
    """Return what a function returns in a forked child."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = forked(lambda: sender.send(function()))
    sender.close()
    try:
        assert receiver.poll(120), "the child hangs"
        return receiver.recv()
    finally:
        process.kill()
        process.join()
