"""Recording a derived value that is computed in Python."""

import pickle

import numpy as np

import probkit as pk
from tests.distributions.model.helpers import assert_mean


def test_recording_does_not_run_a_black_box_again():
    calls, scratch = [], np.zeros(2)

    def curve(a):
        calls.append(a)
        scratch[:] = a, 2 * a
        return scratch

    model = pk.Model(
        a=pk.Normal(), curve=curve, end=lambda curve: curve[1], y=lambda curve: pk.Normal(curve, 1)
    )
    posterior = pk.sample(model.observe(y=[1, 2]), chains=4, seed=1).posterior
    assert len(calls) < 1.02 * posterior.attrs["evaluations"]
    np.testing.assert_array_equal(posterior["curve"][..., 0], posterior["a"])
    np.testing.assert_array_equal(posterior["end"], 2 * posterior["a"])


def test_a_random_value_is_not_frozen_at_a_discrete_point():
    rng = np.random.default_rng(1)
    model = pk.Model(k=pk.Bernoulli(0.5), z=lambda k: rng.normal(k), y=lambda k: pk.Normal(k, 1))
    z = pk.sample(model.observe(y=0.5), chains=4, draws=500, seed=1).posterior["z"]
    assert len(np.unique(z)) == z.size
    assert_mean(z, 0.5)


def double(a):
    return 2 * a


def test_a_runs_model_can_be_sent_to_a_worker():
    model = pk.Model(a=pk.Normal(), b=double).with_start(None)
    assert model.derived({"a": 1.0}) == pickle.loads(pickle.dumps(model)).derived({"a": 1.0})
