"""Default settings against posteriordb's reference draws. POSTERIORDB must name a clone."""

import warnings

import arviz as az
import numpy as np
import pytest

import probkit as pk
from tests.benchmarks import posteriordb
from tests.benchmarks.posteriors_probkit import POSTERIORS

pytestmark = pytest.mark.skipif(not posteriordb.folder(), reason="POSTERIORDB is not set")


def fit(name, sampler, seed, draws=1000):
    """Return each scalar's draws, by posteriordb's names."""
    define, data, _ = POSTERIORS[name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*divergent")
        model = define(posteriordb.data(data))
        draws *= 4 if name == "irt_2pl" else 1
        posterior = pk.sample(model, sampler, seed=seed, draws=draws).posterior
    return {
        f"{key}[{index[0] + 1}]" if index else key: x.values[(..., *index)]
        for key, x in posterior.data_vars.items()
        for index in np.ndindex(x.shape[2:])
    }


def summary(draws):
    errors = [float(az.mcse(draws, method=method)) for method in ("mean", "sd")]
    return np.array([draws.mean(), draws.std()]), np.array(errors)


@pytest.mark.parametrize(
    "seeds", [[0], pytest.param(range(1, 10), marks=pytest.mark.slow)], ids=["once", "nine more"]
)
@pytest.mark.parametrize("name", POSTERIORS)
def test_defaults_agree_with_the_reference(name, seeds):
    stored = POSTERIORS[name][2]  # without one, a long run of the other sampler stands in
    reference = posteriordb.reference(stored) if stored else fit(name, "nuts", 100, draws=2000)
    expected = {key: summary(draws) for key, draws in reference.items()}
    for seed in seeds:
        found = fit(name, None, seed)
        for key, (moments, errors) in expected.items():
            own_moments, own_errors = summary(found[key])
            assert np.all(abs(own_moments - moments) < 5 * np.hypot(errors, own_errors)), (
                key,
                seed,
            )
            assert az.rhat(found[key]) < 1.01, (key, seed)
