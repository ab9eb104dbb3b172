"""Calling the C library's and SciPy's scalar routines, one lane at a time."""

import ctypes
import functools
from collections.abc import Callable, Sequence

from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.memory import Allocator

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def scipy_address(name: str, arity: int) -> int | None:
    """Find the all-double variant of a function in ``scipy.special.cython_special``."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)".encode()
    for prefix in ("", *(f"__pyx_fuse_{i}" for i in range(3)), "__pyx_fuse_0_1", "__pyx_fuse_1_1"):
        capsule = cython_special.__pyx_capi__.get(prefix + name)
        if capsule is not None and _capsule_name(capsule) == signature:
            return int(_capsule_pointer(capsule, signature))
    return None


def call_scipy(name: str, *args: Value) -> Value:
    """Apply a function of ``scipy.special``."""
    return _by_lane(f"inttoptr (i64 {scipy_address(name, len(args))} to ptr)", args, ["i32 0"])


def call_libm(name: str, *args: Value) -> Value:
    """Apply a function of the C library."""
    args[0].ir.declare(name, "double", ["double"] * len(args))
    return _by_lane(f"@{name}", args, [])


def mend(result: Value, wrong: Value, right: Callable[[], Value]) -> Value:
    """Replace a result where it is wrong, by a slow call made only if some lane needs it."""
    cell = Allocator(result.ir, None).variable(result, result.varying)
    with result.ir.when(wrong.any(), rarely=True):
        cell.store((), wrong.select(right(), result))
    return cell()


def _by_lane(callee: str, args: Sequence[Value], extra: list[str]) -> Value:
    ir = args[0].ir

    def call(scalars: Sequence[Value]) -> Value:
        return ir.value(
            f"call double {callee}({', '.join([*map(str, scalars), *extra])})", "f", False
        )

    if not any(arg.varying for arg in args):
        return call(args)
    cells = [Allocator(ir, None).variable(arg, varying=True) for arg in args]
    with ir.count(0, ir.width) as lane:
        cells[0].by_lane().store((lane,), call([cell.by_lane()((lane,)) for cell in cells]))
    return cells[0]()
