"""Reading from traced code how its results depend on one array.

``rewriting`` walks and substitutes, ``owners`` finds which element depends on which, ``forms``
recognises affine maps and powers, and ``formula`` keeps what they build, to run plain or traced.
Each raises :class:`Tangled` unless it can prove what it is asked for.
"""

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
    "Formula",
    "Owners",
    "Tangled",
    "affine",
    "before_picking",
    "blank_result",
    "depends",
    "power",
    "require_no_branch",
    "substitute",
    "totals_by_threshold",
]
