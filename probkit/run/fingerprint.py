"""What tells one run from another, so that a checkpoint is resumed only by the run that made it.

Settings and samplers are compared by their values. A target may be any code with any data, so it
is compared by what it returns at points that the run has visited.
"""

import dataclasses
import functools
import hashlib
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.prepared import Prepared
from probkit.core.proposal import Proposal
from probkit.core.sampler import Sampler
from probkit.core.support import Support, Variables
from probkit.distributions.convert import as_distribution
from probkit.engine import Array

_MAX_DEPTH = 8


def outline(value: Any, path: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield the path and a short text of everything that configures ``value``."""
    if value is None or isinstance(value, str):
        yield path, repr(value)
    elif (numbers := _numbers(value)) is not None:
        digest = hashlib.sha256(numbers.tobytes()).hexdigest()[:12]
        yield path, repr(numbers.tolist()) if numbers.size < 5 else f"{numbers.shape} #{digest}"
    else:
        parts = _parts(value)
        named = isinstance(value, Mapping | list | tuple)
        yield path, repr(list(parts)) if named else type(value).__name__
        for name, part in parts.items() if depth < _MAX_DEPTH else ():
            yield from outline(part, f"{path}.{name}", depth + 1)


def _numbers(value: Any) -> Array | None:
    if isinstance(value, list | tuple):
        plain = all(isinstance(item, int | float | np.number) for item in value)
    else:
        plain = isinstance(value, int | float) or hasattr(value, "__array__")
    return np.asarray(value, float) if plain and np.asarray(value).dtype.kind in "biuf" else None


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, str | tuple) else i: value[key] for i, key in enumerate(value)
        }
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, types.FunctionType):
        code = value.__code__
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        captured += [value.__globals__.get(name) for name in code.co_names]
        constants = [x for x in code.co_consts if isinstance(x, int | float)]
        floats = [x for x in captured if isinstance(x, float)]
        return {"names": " ".join(code.co_names), "numbers": constants + floats}
    if attrs.has(type(value)):
        return {f.name: getattr(value, f.name) for f in attrs.fields(type(value)) if f.init}
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, Sampler | Proposal | Distribution | Support):
        return {
            name: part
            for name, part in getattr(value, "__dict__", {}).items()
            if not name.startswith("_")
            and not isinstance(getattr(type(value), name, None), functools.cached_property)
        }
    return {}


def responses(target: Prepared, points: Sequence[Array]) -> dict[str, Array]:
    """Return what the target gives at each point, by a description of the question."""
    answers = [_answers(target, x) for x in points]
    return {key: np.array([each[key] for each in answers], float) for key in answers[0]}


def steady_responses(target: Prepared, points: Sequence[Array]) -> dict[str, Array]:
    """Like :func:`responses`, but without those that are noisy and so could never be matched."""
    found, again = responses(target, points), responses(target, points[:1])
    return {key: value for key, value in found.items() if same(value[:1], again[key])}


def same(first: Array, second: Array) -> bool:
    """Say whether two responses differ by no more than another machine's rounding."""
    return first.shape == second.shape and np.allclose(first, second, 1e-11, 1e-11, equal_nan=True)


def _answers(target: Prepared, x: Array) -> dict[str, Array]:
    rng, layout = np.random.default_rng(0), target.layout
    found = {"variables": np.concatenate([np.ravel(v) for v in target.recorder.one(x).values()])}
    if target.provides("log_prob"):
        found["log-density"] = target.log_prob(x)
    elif target.provides("quantile"):
        found["quantile"] = target.quantile(rng.random(layout.shape))
    elif target.provides("sample"):
        found["draw"] = target.sample(rng)
    elif target.provides("conditional"):
        for block in layout.variables if isinstance(layout, Variables) else range(layout.size):
            conditional = as_distribution(target.conditional(block, x), "A conditional")
            found[f"conditional of {block}"] = conditional.sample(rng)
    return found
