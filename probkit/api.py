"""The functions that most programs call."""

import warnings
from typing import Any, Unpack

from probkit.core.errors import SamplingWarning
from probkit.core.options import Options
from probkit.core.sampler import Sampler
from probkit.engine.trace import user_stacklevel
from probkit.run.driver import Run


def sample(target: Any, sampler: Sampler | str | None = None, **options: Unpack[Options]) -> Any:
    """Draw from a target, and return ArviZ's inference data.

    Args:
        target: A :class:`Distribution`, a ``scipy.stats`` distribution, or a log-density function.
        sampler: A :class:`Sampler` or its registered name; by default the best for this target.
        **options: See :class:`Options`.

    Returns:
        An ``arviz.InferenceData`` before ArviZ 1.0, and an ``xarray.DataTree`` from then on.

    Warns:
        SamplingWarning: If the draws should not be trusted as they are.

    >>> import probkit as pk
    >>> idata = pk.sample(lambda x: -x @ x / 2, init=[0.0, 0.0], seed=1)
    >>> idata.posterior["x"].shape
    (16, 1000, 2)
    """
    run = Run(target, sampler, **options).advance()
    result = run.result()
    for problem in run.problems:
        warnings.warn(problem, SamplingWarning, stacklevel=user_stacklevel())
    return result
