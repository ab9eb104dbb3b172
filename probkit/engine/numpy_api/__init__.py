"""NumPy's and SciPy's functions in terms of the primitives. Importing this registers them."""

from probkit.engine.numpy_api import (  # noqa: F401
    columns,
    composites,
    indexing,
    linalg,
    masked,
    reductions,
    shapes,
    special,
    ufuncs,
)
