"""A random permutation that can be evaluated at one position, and so in lanes, without memory.

It is a Feistel network on a grid of ``side`` by ``side`` cells, which walks on from any cell past
the end: Black and Rogaway (2002), "Ciphers with arbitrary finite domains", methods 2 and 3.
"""

import math

import attrs
import numpy as np

from probkit import engine
from probkit.engine import Array, Rng

_U = np.uint64
_MULTIPLIERS = _U(0xBF58476D1CE4E5B9), _U(0x94D049BB133111EB)


def _hash_below(z: Array, limit: Array) -> Array:
    z = z * _MULTIPLIERS[0]
    z = (z ^ (z >> _U(32))) * _MULTIPLIERS[1]
    return ((z >> _U(32)) * limit) >> _U(32)


@attrs.frozen(eq=False)
class Shuffle:
    """Independent random permutations of ``range(n)``, one for each element of a shape."""

    n: Array
    side: Array
    keys: Array
    offset: Array

    @classmethod
    def random(cls, n: int, shape: tuple[int, ...], rng: Rng) -> "Shuffle":
        side = math.isqrt(n - 1) + 1
        side += side % 2  # an odd one would give only even permutations of the grid
        # Each two rounds divide what is left of the dependence between positions by ``side``.
        rounds = 6 if side > 2**10 else 12 if side > 2**4 else 48
        keys = rng.integers(2**63, size=(rounds, *shape), dtype=_U)
        return cls(_U(n), _U(side), keys, rng.integers(n, size=shape, dtype=_U))

    def __call__(self, position: Array) -> Array:
        """Return each permutation's value at ``position``."""

        def walk(cell: Array) -> Array:
            return np.where(cell < self.n, cell, self._encrypt(cell))

        start = self._encrypt(np.broadcast_to(position, np.shape(self.offset)).astype(_U))
        value = engine.while_loop(lambda cell: np.any(cell >= self.n), walk, start) + self.offset
        return np.minimum(value, value - self.n)  # modulo n: the offset makes it exactly uniform

    def _encrypt(self, cell: Array) -> Array:
        def mix(halves: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], None]:
            total = halves[0] + _hash_below(halves[1] + key, self.side)
            return (halves[1], np.minimum(total, total - self.side)), None

        row = ((cell + 0.5) * (1 / self.side)).astype(_U)
        (row, column), _ = engine.scan(mix, (row, cell - row * self.side), self.keys)
        return row * self.side + column
