"""Plain NumPy is the oracle for every test of the engine."""

import platform

import numpy as np
import pytest

from probkit import engine
from probkit.engine.codegen.jit import Processor

_HOST = Processor.host()
PROCESSORS = [
    pytest.param(_HOST, id="host"),
    pytest.param(
        Processor("haswell", "+avx2,+fma"),
        id="avx2",
        marks=pytest.mark.skipif("+avx2" not in _HOST.features, reason="needs AVX2 to run"),
    ),
    pytest.param(
        Processor("x86-64" if platform.machine() == "x86_64" else "generic"), id="generic"
    ),
]


def compiled(function, *args, size=None, **settings):
    """Run a function over rows, and fail if it does not compile."""
    with engine.Session(compile=True, **settings), np.errstate(all="ignore"):
        return engine.vmap(function, size)(*args)


def plain(function, *args):
    with engine.Session(compile=False), np.errstate(all="ignore"):
        return engine.vmap(function)(*args)


def assert_matches_numpy(function, *args, **settings):
    ours, theirs = compiled(function, *args, **settings), plain(function, *args)
    for a, b in zip(engine.tree.leaves(ours), engine.tree.leaves(theirs), strict=True):
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-11)


def assert_gradient_matches_differences(function, points, **settings):
    def total(x):
        y = np.ravel(function(x))
        return np.sum(y * np.cos(np.arange(y.size)))

    values, gradients = compiled(engine.value_and_grad(total), points, **settings)
    for x, value, gradient in zip(points, values, gradients):
        steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
        with np.errstate(all="ignore"):
            ahead, behind = (np.array([total(x + side * h) for h in steps]) for side in (1, -1))
            here = total(x.copy())
        np.testing.assert_allclose(value, here, rtol=1e-10, atol=1e-11)
        # A difference is no oracle across a jump, which shows as one-sided slopes that disagree.
        smooth = ~(abs((ahead - here) - (here - behind)) > 1e-2 * abs(ahead - behind) + 1e-8)
        assert smooth.any()
        differences = (ahead - behind) / 2e-6
        np.testing.assert_allclose(gradient.ravel()[smooth], differences[smooth], 1e-5, 1e-6)
