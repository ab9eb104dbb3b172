"""Random streams in lanes: xoshiro256++, seeded by SplitMix64.

Blackman and Vigna, "Scrambled linear pseudorandom number generators" (2021); Steele, Lea and
Flood, "Fast splittable pseudorandom number generators" (2014).
"""

import math
from collections.abc import Callable, Sequence

from probkit.engine.codegen import vector_math
from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.lowering import Lowering

_GOLDEN = 0x9E3779B97F4A7C15


def _rotate(x: Value, bits: int) -> Value:
    return x.intrinsic("fshl", x, bits)


def seed(lowering: Lowering, key: Sequence[Value], row: Value) -> None:
    """Start each lane's stream: each word is output ``row`` of SplitMix64 from a word of key."""
    offset = (row + 1) * _GOLDEN
    for word, start in zip(lowering.stream, key):
        z = start + offset
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB
        word.store((), z ^ (z >> 31))


def bits(lowering: Lowering) -> Value:
    """Advance the streams, and return 64 random bits."""
    old = a, b, c, d = [word() for word in lowering.stream]
    result = _rotate(a + d, 23) + a
    c, d = c ^ a, d ^ b
    new = a ^ d, b ^ c, c ^ (b << 17), _rotate(d, 45)
    mask = lowering.stream_mask
    for word, before, after in zip(lowering.stream, old, new):
        word.store((), after if mask is None else mask.select(after, before))
    return result


def uniform(lowering: Lowering) -> Value:
    """Return the midpoint of one of 2**52 equal parts of the unit interval, so never 0 or 1."""
    return ((bits(lowering) >> 12) | 0x3FF0000000000000).from_bits() - (1 - 2.0**-53)


def _negative_log(u: Value) -> Value:
    return -vector_math.log_positive(u)


def exponential(lowering: Lowering) -> Value:
    return lowering.expand("exponential", _negative_log, [uniform(lowering)])


def _box_muller(u: Value, v: Value) -> Value:
    radius = (vector_math.log_positive(u) * -2.0).intrinsic("sqrt")
    return radius * vector_math.sin_reduced((v - 0.5) * math.pi)


def normal(lowering: Lowering) -> Value:
    return lowering.expand("normal", _box_muller, [uniform(lowering), uniform(lowering)])


VARIATES: dict[str, Callable[[Lowering], Value]] = {
    "bits": bits,
    "uniform": uniform,
    "exponential": exponential,
    "normal": normal,
}
