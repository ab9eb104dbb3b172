"""Run these with the plugin installed: pip install ./examples/plugin && pytest examples/plugin"""

import pytest
from probkit_example import Barker, Kumaraswamy, Multiplier

import probkit as pk
from probkit.testing import cases


@pytest.mark.parametrize("case", cases(Barker(), Multiplier(), Kumaraswamy(2, 5)), ids=str)
def test_contract(case):
    case()


def test_each_class_is_found_by_name():
    target = pk.registry.distributions["kumaraswamy"](2, 5)
    for sampler in ("barker", pk.MetropolisHastings("multiplier")):
        idata = pk.sample(target, sampler, draws=4000, seed=1, compile=True)
        assert idata.posterior["x"].shape == (16, 4000)


def test_barker_learns_scales_that_differ_widely():
    run = pk.Run(pk.Normal(0, [0.01, 1, 100]), "barker", draws=2000, seed=1).advance()
    assert run.tuned.scales == pytest.approx([0.01, 1, 100], rel=0.3)
    assert run.problems == []
