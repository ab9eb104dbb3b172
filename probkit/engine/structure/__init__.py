"""Reading from traced code how its results depend on its inputs.

``bounds`` finds what guards say of each input, ``owners`` which element depends on which, ``forms``
affine maps and powers, and ``squares`` and ``thresholds`` sums that have a cheaper form. They walk
graphs with ``rewriting`` and ``evaluation``, and ``formula`` keeps what they build, to run plain or
traced. What cannot be proved raises :class:`Tangled`, or is left as it was.
"""

from probkit.engine.structure.bounds import REJECTION, Bounds, find_bounds
from probkit.engine.structure.forms import affine, power
from probkit.engine.structure.formula import Formula, blank_result
from probkit.engine.structure.owners import Owners
from probkit.engine.structure.rewriting import (
    Tangled,
    before_picking,
    depends,
    require_no_branch,
    substitute,
)
from probkit.engine.structure.thresholds import totals_by_threshold

__all__ = [
    "REJECTION",
    "Bounds",
    "Formula",
    "Owners",
    "Tangled",
    "affine",
    "before_picking",
    "blank_result",
    "depends",
    "find_bounds",
    "power",
    "require_no_branch",
    "substitute",
    "totals_by_threshold",
]
