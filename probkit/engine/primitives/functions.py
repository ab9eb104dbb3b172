"""The elementwise operations beyond arithmetic, and values with hand-written derivatives."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from probkit.engine.codegen import vector_gamma, vector_math
from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.scalar_calls import call_libm, call_scipy
from probkit.engine.graph import Node, Primitive
from probkit.engine.primitives.arithmetic import MULTIPLY, Elementwise, apply
from probkit.engine.trace import bind, current


def _instruction(name: str) -> Elementwise:
    return Elementwise(name, lambda x, *others: x.intrinsic(name, *others))


def _routine(function: Callable[..., Value]) -> Elementwise:
    return Elementwise(function.__name__, function, long=True)


SQRT, COPYSIGN = _instruction("sqrt"), _instruction("copysign")
FLOOR, CEIL = _instruction("floor"), _instruction("ceil")
TRUNC, RINT = _instruction("trunc"), _instruction("rint")
EXP, EXPM1 = _routine(vector_math.exp), _routine(vector_math.expm1)
LOG, LOG1P = _routine(vector_math.log), _routine(vector_math.log1p)
SIN, COS = _routine(vector_math.sin), _routine(vector_math.cos)
TANH, POWER = _routine(vector_math.tanh), _routine(vector_math.power)


@functools.cache
def libm(name: str) -> Elementwise:
    """Return a function of the C library as an operation."""
    return Elementwise(name, functools.partial(call_libm, name), long=True)


@functools.cache
def special(name: str) -> Elementwise:
    """Return a function of ``scipy.special`` as an operation."""
    in_lanes = {"gammaln": vector_gamma.gammaln, "psi": vector_gamma.psi}
    return Elementwise(name, in_lanes.get(name, functools.partial(call_scipy, name)), long=True)


class _Partials(Primitive):
    """Its first argument, with pairs of an input and the derivative in it. It is never lowered."""

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        return args[0] if current().final else attach(*args)

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        result: list[Any] = [None] * len(node.args)
        for i in range(1, len(node.args), 2):
            if wanted[i]:
                result[i] = apply(MULTIPLY, cotangent, node.args[i + 1])
        return result


PARTIALS = _Partials("partials")


def attach(value: Node, *pairs: Node) -> Node:
    """Give ``value`` derivatives: ``pairs`` alternates inputs and the derivatives in them."""
    return bind(PARTIALS, (value, *pairs), None, value.shape, value.kind)
