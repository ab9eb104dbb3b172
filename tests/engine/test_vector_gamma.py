"""The vector log-gamma and digamma functions against SciPy's."""

import numpy as np
import pytest
from scipy import special

from tests.engine.helpers import PROCESSORS, compiled


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("function", [special.gammaln, special.psi])
def test_accuracy_over_the_whole_line(function, processor):
    rng = np.random.default_rng(0)
    edges = [0.0, 1.0, 2.0, 8.0, -1.0, -2.5, 5e-324, 1e308, np.inf, -np.inf, np.nan]
    x = np.concatenate([edges, rng.uniform(0, 20, 5000), 10 ** rng.uniform(-310, 305, 2000)])
    found = compiled(function, x, processor=processor)
    np.testing.assert_allclose(found, function(x), rtol=1e-14, atol=1e-14)
