"""The elementary functions are within 4 ulp of mpmath, and agree with C at the edges."""

import functools

import mpmath
import numpy as np
import pytest

from tests.engine.helpers import PROCESSORS, compiled

_rng = np.random.default_rng(0)
_FINITE = np.finfo(float)
_EDGES = [0, 5e-324, 1e-310, _FINITE.tiny, 1e-17, 0.5, 1, 2, 3, 1 - 2**-53, 1 + 2**-52, 709.78]
_EDGES += [709.79, 745.1, 745.2, 2.0**30, 2.0**53, _FINITE.max, np.inf, np.nan]
EDGES = np.concatenate([_EDGES, np.negative(_EDGES)])
WIDE = np.exp(_rng.uniform(-744, 709, 200))
POINTS = np.concatenate(
    [
        EDGES,
        WIDE * _rng.choice([-1, 1], 200),
        _rng.uniform(-746, 710, 200),
        _rng.normal(size=400),
        1 + _rng.normal(size=100) * 10.0 ** _rng.uniform(-15, 0, 100),
        np.pi / 2 * np.round(10.0 ** _rng.uniform(0, 9, 100)),
    ]
)
_BASES = np.concatenate([WIDE, _rng.uniform(0.5, 2, 300), 1 + 1e-9 * _rng.normal(size=50)])
PAIRS = np.concatenate(
    [
        np.reshape(np.meshgrid(EDGES, EDGES), (2, -1)),
        [_BASES, _rng.uniform(-744, 709, len(_BASES)) / np.log(_BASES)],
        [_rng.normal(size=100), _rng.integers(-50, 50, 100)],
    ],
    axis=1,
)
ARGUMENTS = dict.fromkeys(("exp", "expm1", "log", "log1p", "sin", "cos", "tanh"), (POINTS,))
ARGUMENTS["power"] = tuple(PAIRS)


@functools.cache
def exact(name):
    """Return correctly rounded values, and NumPy's where an input or the result is an edge."""
    with np.errstate(all="ignore"), mpmath.workprec(120):
        values = getattr(np, name)(*ARGUMENTS[name])
        for i, args in enumerate(zip(*ARGUMENTS[name])):
            if np.all(np.isfinite(args)) and 0 < abs(values[i]) < np.inf:
                moderate = name not in ("expm1", "tanh") or abs(args[0]) < 800
                values[i] = getattr(mpmath, name)(*args) if moderate else values[i]
    return values


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("name", ARGUMENTS)
def test_within_four_ulp(name, processor):
    function, expected = getattr(np, name), exact(name)
    ours = compiled(lambda *args: function(*args), *ARGUMENTS[name], processor=processor)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(ours[~finite], expected[~finite])
    ours, expected = ours[finite], expected[finite]
    ulp = np.maximum(np.ldexp(1.0, np.frexp(expected)[1] - 53) * (expected != 0), 5e-324)
    errors = abs(ours - expected) / ulp
    worst = np.argmax(errors)
    assert errors[worst] <= 4, [args[finite][worst] for args in ARGUMENTS[name]]
