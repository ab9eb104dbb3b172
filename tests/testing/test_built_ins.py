"""Every sampler, proposal and distribution in the registry passes the public checks."""

import numpy as np
import pytest

import probkit as pk
from probkit.testing import cases
from tests.distributions.cases import MULTIVARIATE, UNIVARIATE
from tests.engines import assert_mean, values

WIDE = pk.StudentT(5, 0, 1.5)
#: Instances of the classes that need arguments. Any other is built without.
GIVEN = [
    pk.Importance(WIDE),
    pk.Rejection(WIDE, c=2.5),
    pk.IndependentProposal(WIDE),
    pk.ConditionalProposal(lambda x: pk.Normal(0.7 * x, 1.1)),
    pk.MixtureProposal([pk.RandomWalk(0.5), pk.RandomWalk(2)]),
    pk.Flat(),
    *{type(family := case.build()): family for case in (UNIVARIATE + MULTIVARIATE)[::-1]}.values(),
]
#: Settings that take other paths than the defaults.
VARIANTS = [
    pk.Gibbs(scan="random"),
    pk.QuasiMonteCarlo("halton"),
    pk.RandomWalk(cov=np.array([[1, 0.5], [0.5, 2]])),
    pk.EllipticalSlice(pk.Normal(0, 2)),
    pk.SMC(pk.Slice()),
    pk.ParallelTempering(pk.MetropolisHastings()),
]


def instances(registry):
    given = {type(instance): instance for instance in GIVEN}
    classes = [cls for cls in registry.values() if cls.__module__.startswith("probkit.")]
    return [given[cls] if cls in given else cls() for cls in classes]


def parameters(*registries):
    """Every check of every class. Those that make millions of draws are marked slow."""
    quick = ("-contract", "-convergence")
    return [
        pytest.param(
            case, id=str(case), marks=() if str(case).endswith(quick) else pytest.mark.slow
        )
        for registry in registries
        for case in cases(*instances(registry))
    ]


@pytest.mark.parametrize(
    "case", parameters(pk.registry.samplers, pk.registry.proposals, pk.registry.distributions)
)
def test_built_in(case):
    case()


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(*VARIANTS), ids=str)
def test_variant(case):
    case()


OF_DENSITIES = [
    sampler
    for sampler in instances(pk.registry.samplers)
    if isinstance(sampler, pk.Kernel) or "log_prob" in sampler.requires
]


@pytest.mark.parametrize("sampler", OF_DENSITIES, ids=lambda sampler: type(sampler).__name__)
def test_every_sampler_of_a_density_rejects_nan_and_warns_once(sampler):
    model = pk.Model(x=pk.Normal(0, 1), wall=lambda x: pk.Factor(0 * np.sqrt(x)))
    takes_names = not hasattr(getattr(sampler, "proposal", None), "log_prob")
    target = model if takes_names else lambda x: -x * x / 2 + 0 * np.sqrt(x) - 1
    with pytest.warns(pk.SamplingWarning, match=r"NaN at \d+ of \d+") as caught:
        idata = sampler.sample(target, draws=2000, seed=1)
    assert len(caught) == 1
    assert_mean(values(idata), 0.797885)
