"""A distribution made ready for one run: traced once, checked, and with arrays for points."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, CompileError, SamplingError
from probkit.core.prepared.black_box import BlackBox
from probkit.core.prepared.evaluation import Evaluator, offers
from probkit.core.prepared.given_gradient import GivenGradient
from probkit.core.prepared.recording import Recorder
from probkit.core.prepared.trust import python_agrees
from probkit.core.support import Packed, Point, Real, Support, Variables
from probkit.engine import Array, Function, Rng, traceable


class Prepared(Distribution):
    """What a sampler is handed in place of the user's distribution.

    Its methods compile, or run as Python if they cannot, and keep the data that they first saw.
    ``log_prob`` is one number, is ``-inf`` outside the support and for NaN, and refuses ``+inf``.
    Other attributes are the source's.

    Args:
        source: The user's distribution.
        flat: Whether points are flat vectors. They always are if the variables have names.
        layout: The variables' order, if it must match another distribution's.
        role: What to call it in messages. Only a "target" has its evaluations counted.
    """

    def __init__(
        self,
        source: Distribution,
        flat: bool = False,
        layout: Support | None = None,
        role: str = "target",
    ) -> None:
        self.source, self.role = source, role
        self.layout = layout = layout or source.support
        self._flat = flat or isinstance(layout, Variables)
        self.support = Packed(layout) if self._flat else layout
        evaluator = Evaluator(source)
        self._box = box = BlackBox(evaluator)

        def density(point: Point) -> Array:
            return evaluator.one(point)[0] if engine.tracing() else box.one(point)

        #: The source's own log-density, of a point as the source sees it.
        self.density = Function(
            density, f"the {role}'s log-density", 0.0, box.rows, engine.condense
        )
        self._gradient = (
            GivenGradient(source, role) if offers(source, "log_prob_gradient") else None
        )
        self.recorder = Recorder(self, box)
        methods: dict[str, tuple[Callable[..., Any], Any]] = {
            "log_prob": (self._log_prob, self._log_prob_rows),
            "sample": (self._sample, self._sample_rows),
            "quantile": (self._quantile, self._batched(source.quantile)),
            "cdf": (self._cdf, self._batched(source.cdf)),
        }
        for name, (method, batch) in methods.items():
            vars(self)[name] = Function(method, f"the {role}'s {name}", batch=batch)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":
            raise AttributeError(name)
        return getattr(self.source, name)

    def provides(self, capability: str) -> bool:
        return self.source.provides(capability)

    def conditional(self, block: Any, x: Array) -> Distribution:
        return traceable(self.source.conditional)(block, self.point(x))

    def start(self, rng: Rng) -> Array | None:
        x = self.source.start(rng)
        return None if x is None else self._array(x)

    def point(self, x: Array) -> Point:
        """Return a private copy of ``x``, as the source sees points."""
        return self.layout.unpack(x.copy()) if self._flat else np.copy(x)[()]

    def log_prob_rows(self, xs: Array) -> Array:
        """Like ``vmap(log_prob)``, but a black box gets one batch even from within traced code."""
        if not engine.tracing() or self.density.traced(self.point(xs[0])) is not None:
            return engine.vmap(self.log_prob)(xs)

        def each_lane(count: int, inside: Array, points: Point) -> Array:
            merged = engine.tree.map_leaves(lambda x: x.reshape(-1, *x.shape[2:]), points)
            return self._density_where(inside.ravel(), merged).reshape(inside.shape)

        batch = Function(self._density_where, self.density.name, np.zeros(len(xs)), each_lane)
        batch.reject(CompileError("it is a black box"))
        return engine.vmap(self._settle)(xs, batch(*engine.vmap(self._classify)(xs)))

    def accept_noise(self, accept: bool = True) -> None:
        """Say that the sampler stays exact with a noisy density, which is otherwise refused."""
        self._box.accepts_noise = accept

    def try_out(self, x: Array) -> None:
        """Run the user's code once as Python, so that its faults show as themselves; then trace."""
        inside = self.support.contains(x)
        if self.provides("log_prob"):
            if inside:
                self._first_call(x)
            self.density.traced(self.point(x))
        if inside:
            self.recorder.try_out(x)

    def _first_call(self, x: Array) -> None:
        try:
            self._box.one(self.point(x), strict=True)
        except (TypeError, ValueError, IndexError) as error:
            if type(self.layout) is Real and type(error).__module__ == "builtins":
                error.add_note(
                    f"probkit called the {self.role}'s log-density with one point, of shape "
                    f"{self.layout.shape}. For a function, init gives that shape, a dict gives "
                    "named variables, and PerChain(points) a start for each chain."
                )
            raise

    def missing_gradient(self, x: Array) -> str | None:
        """Say why the log-density has no gradient, if it has none."""
        if self._gradient is not None and not self._gradient.wanted:
            self._gradient.wanted = True
            self._gradient.check(self.layout.pack(self.point(x)), self.layout)
            self._forget()
        if self.support.discrete:
            return "it has discrete variables"
        if self._gradient is not None:
            return None
        with engine.current_session().compiling():
            return engine.missing_gradient(self.density, self.point(x))

    def require_gradient(self, x: Array, sampler: str) -> None:
        """Refuse a sampler that needs a gradient, unless there is one."""
        if reason := self.missing_gradient(x):
            raise ArgumentError(
                f"{sampler} needs the gradient of the log-density, but {reason}. Leave the sampler "
                "out to get one that needs none, or give Density a grad."
            )

    def confirm(self, xs: Array, log_probs: Array) -> bool:
        """Say whether Python agrees with compiled log-densities. If not, use Python from now on."""
        if self._gradient is not None and self._gradient.wanted:
            for x in xs:
                self._gradient.check(self.layout.pack(self.point(x)), self.layout)
        inside = [(x, value) for x, value in zip(xs, log_probs) if self.support.contains(x)]
        sound = all(python_agrees(self, x, value) for x, value in inside)
        sound &= self.recorder.confirm([self.point(x) for x, value in inside if value > -np.inf])
        if not sound:
            self._forget()
        return sound

    def _forget(self) -> None:
        self.recorder.forget()
        for method in vars(self).values():
            if isinstance(method, Function) and method is not self.density:
                method.forget()

    def _array(self, point: Point) -> Array:
        if not isinstance(self.layout, Variables) and np.size(point) != self.layout.size:
            raise ArgumentError(
                f"{type(self.source).__name__} gave a point of shape {np.shape(point)}, but its "
                f"support has shape {self.layout.shape}. Set its support attribute."
            )
        return self.layout.pack(point) if self._flat else np.reshape(point, self.shape)[()]

    def _differentiable(self, x: Array) -> Array:
        value = self.density(self.point(x))
        if self._gradient is None or not engine.is_traced(x):
            return value
        return self._gradient.attach(value, x, self.point(x))

    def _log_prob(self, x: Array) -> Array:
        x = x if engine.is_traced(x) else np.asarray(x)
        inside = self.support.contains(x)
        return self._settle(x, engine.only_if(inside, lambda: self._differentiable(x), -np.inf))

    def _density_where(self, inside: Array, points: Point) -> Array:
        if inside.all():
            return self._box.rows(len(inside), points)
        values = np.full(len(inside), -np.inf)
        if inside.any():
            chosen = engine.tree.map_leaves(lambda leaf: leaf[inside], points)
            values[inside] = self._box.rows(int(inside.sum()), chosen)
        return values

    def _log_prob_rows(self, count: int, xs: Array) -> Array:
        values = self._density_where(*engine.vmap(self._classify)(xs))
        engine.current_session().counts[f"{self.role} evaluations"] += count - 1
        return self._settle(xs[np.argmax(values == np.inf)], values)

    @functools.cached_property
    def _classify(self) -> Function:
        return Function(lambda x: (self.support.contains(x), self.point(x)), "the support")

    def _settle(self, x: Array, value: Array) -> Array:
        engine.tally(f"{self.role} evaluations")
        engine.tally(f"{self.role} NaN", np.isnan(value))
        engine.check(np.all(value != np.inf), self._refuse_infinity, x)
        return engine.with_partials(np.where(np.isnan(value), -np.inf, value)[()], (value, 1.0))

    def _refuse_infinity(self, x: Array) -> None:
        raise SamplingError(
            f"The {self.role}'s log-density is +inf at {self.support.describe(x)}. A chain could "
            "never leave such a point. Start elsewhere, or return -inf there."
        )

    def _sample(self, rng: Rng, size: Any = None) -> Array:
        if size is None:
            return self._array(traceable(self.source.sample)(rng))
        lengths = tuple(np.atleast_1d(size))
        draws = engine.vmap(self.sample, int(np.prod(lengths)))(rng)
        return draws.reshape(*lengths, *self.shape)

    def _sample_rows(self, count: int, rng: Rng) -> Array:
        if not self._flat and "size" in inspect.signature(self.source.sample).parameters:
            draws = np.asarray(self.source.sample(rng, size=count))
            if draws.shape == (count, *self.shape):
                return draws
        return np.array([self._sample(rng) for _ in range(count)])

    def _quantile(self, u: Array) -> Array:
        return self._array(traceable(self.source.quantile)(np.reshape(u, self.layout.shape)[()]))

    def _cdf(self, x: Array) -> Array:
        return self._array(traceable(self.source.cdf)(self.point(x)))

    def _batched(self, method: Callable[[Array], Array]) -> Callable[..., Array] | None:
        if self._flat or not self.source.vectorized:
            return None
        return lambda count, xs: np.asarray(method(xs.copy()))
