"""NumPy's and SciPy's functions in terms of the primitives. Importing this registers them."""

from probkit.engine.numpy_api import (
    columns,
    indexing,
    linalg,
    masked,
    reductions,
    shapes,
    special,
    ufuncs,
)

__all__ = ["columns", "indexing", "linalg", "masked", "reductions", "shapes", "special", "ufuncs"]
