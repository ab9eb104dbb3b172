"""A weighted mixture of distributions."""

from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from typing import Any

import attrs
import numpy as np

from probkit.core.errors import ArgumentTypeError, ParameterError
from probkit.core.registry import register
from probkit.core.support import Real, Support
from probkit.distributions.families.counts import Categorical
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.parameters import LOG_WEIGHTS, SIMPLEX, parameter
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.families.wrapped import as_family, is_vectorized
from probkit.distributions.maths.arrays import always
from probkit.distributions.supports import Integer
from probkit.engine import Array, Rng


def _as_components(values: Any) -> tuple[Any, ...]:
    if not isinstance(values, Iterable) or not (components := tuple(map(as_family, values))):
        raise ArgumentTypeError(f"Mixture takes a list of distributions first, not {values!r}.")
    if len({part._event_shape() for part in components}) > 1:
        raise ParameterError(f"A mixture's components must have points of one shape: {components}.")
    if len({part._discrete for part in components}) > 1:
        raise ParameterError(
            "A mixture of discrete and continuous components has no density. Write the choice "
            "between them as a variable of a Model."
        )
    return components


def _widest(choose: Callable[[Array, Array], Array], bounds: Iterable[Array]) -> Array:
    """Combine bounds so that an infinite one stays plain."""
    bounds = list(bounds)
    return next((b for b in bounds if always(abs(b) == np.inf)), reduce(choose, bounds))


@register("mixture")
@attrs.frozen(eq=False, repr=False)
class Mixture(Univariate):
    """A draw from one of ``components``, chosen with ``weights`` (by default equal) or ``logits=``.

    The last axis of the weights runs over the components. Where these are arrays of independent
    numbers, each element chooses its own component.

    >>> from probkit import DiscreteUniform, Mixture, Poisson
    >>> zero_inflated = Mixture([DiscreteUniform(0, 0), Poisson(4)], [0.25, 0.75])
    >>> print(zero_inflated.mean())
    3.0
    """

    _alternatives = ("weights", "logits")

    components: tuple[Any, ...] = attrs.field(converter=_as_components)
    _weights: Array = attrs.field(default=None, metadata=parameter(SIMPLEX))
    _logits: Array = attrs.field(default=None, kw_only=True, metadata=parameter(LOG_WEIGHTS))

    def __attrs_post_init__(self) -> None:
        n = len(self.components)
        if self._weights is None and self._logits is None:
            object.__setattr__(self, "_weights", np.full(n, 1 / n))
        Univariate.__attrs_post_init__(self)
        if self._choice._length != n:
            raise ParameterError(f"Mixture has {n} components but {self._choice._length} weights.")

    @cached_property
    def _choice(self) -> Categorical:
        return Categorical(self._weights, logits=self._logits)

    @property
    def weights(self) -> Array:
        """The probability of each component."""
        return self._choice.p

    @property
    def vectorized(self) -> bool:  # type: ignore[override]
        """Whether the methods accept many points at once."""
        return all(map(is_vectorized, self.components))

    def provides(self, capability: str) -> bool:
        if not Univariate.provides(self, capability):
            return False
        if capability in ("cdf", "quantile"):  # the quantile inverts the cdf
            return not self._event_shape() and all(c.provides("cdf") for c in self.components)
        if capability in ("log_prob", "sample"):
            return all(part.provides(capability) for part in self.components)
        return True

    @property
    def _discrete(self) -> bool:
        return bool(self.components[0]._discrete)

    def _parts(self) -> Iterable[Family]:
        return self.components

    def _event_shape(self) -> Shape:
        return tuple(self.components[0]._event_shape())

    def _bounds(self) -> tuple[Array, Array]:
        lows, highs = zip(*(part.support.bounds for part in self.components))
        return _widest(np.minimum, lows), _widest(np.maximum, highs)

    def _support(self) -> Support:
        if not self._event_shape():
            return Univariate._support(self)
        if self._discrete:
            return Integer(*self._bounds(), self.shape)
        first = self.components[0].support
        if hasattr(first, "batch") and all(type(c.support) is type(first) for c in self.components):
            return attrs.evolve(first, batch=self._batch_shape())  # type: ignore[no-any-return]
        return Real(self.shape)

    def _outside(self, x: Array) -> Array:
        return np.False_  # each component has masked itself

    def _log_average(self, logs: Iterable[Array]) -> Array:
        log_p = self._choice.log_p
        return reduce(np.logaddexp, (log_p[..., i] + term for i, term in enumerate(logs)))

    def _per_event(self, value: Array) -> Array:
        return np.reshape(value, value.shape + (1,) * len(self._event_shape()))

    def _average(self, values: Iterable[Array]) -> Array:
        weights = [self._per_event(self.weights[..., i]) for i in range(len(self.components))]
        return sum(np.where(w == 0, 0.0, w * value) for w, value in zip(weights, values))

    def _log_prob(self, x: Array) -> Array:
        return self._log_average(part.log_prob(x) for part in self.components)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        batch = shape[: len(shape) - len(self._event_shape())]
        chosen = self._per_event(self._choice._sample(rng, batch))
        x = self.components[0]._sample(rng, shape)
        for i, part in enumerate(self.components[1:], 1):
            x = np.where(chosen == i, part._sample(rng, shape), x)
        return x

    def _tail(self, x: Array, upper: bool) -> Array:
        tails = (part._probability(x, upper, log=False) for part in self.components)
        return np.minimum(self._average(tails), 1.0)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        tails = (part._probability(x, upper, log=True) for part in self.components)
        return np.minimum(self._log_average(tails), 0.0)

    def _moments(self) -> tuple[Array, Array]:
        means = [part.mean() for part in self.components]
        mean = self._average(means)
        spreads = (c.var() + np.square(m - mean) for c, m in zip(self.components, means))
        return mean, np.where(np.isinf(mean), np.inf, self._average(spreads))
