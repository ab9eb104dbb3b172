"""Bad input gets one of probkit's errors, which names the cause."""

import numpy as np
import pytest
from scipy import stats

import probkit as pk

NORMAL, PAIR = pk.Normal(0, 1), pk.Normal(0, 1, shape=2)
WALK = pk.MetropolisHastings(pk.RandomWalk(1.0))


def bell(x):
    return -np.sum(x * x) / 2


def metropolis(proposal, target=NORMAL):
    return pk.MetropolisHastings(proposal).sample(target)


def with_propose(function):
    return metropolis(type("Mine", (pk.Proposal,), {"propose": staticmethod(function)})(), PAIR)


def with_step(function, **more):
    methods = {name: staticmethod(f) for name, f in {"step": function, **more}.items()}
    return type("Mine", (pk.Kernel,), methods)().sample(NORMAL)


def with_draw(function):
    return type("Mine", (pk.Sampler,), {"draw": staticmethod(function)})().sample(NORMAL)


def with_methods(sampler=None, **methods):
    return pk.sample(type("Mine", (pk.Distribution,), methods)(), sampler)


def gibbs(init=None, **conditionals):
    return pk.Gibbs().sample(pk.Conditionals(**conditionals), init=init)


OPTIONS = [
    ({"draws": 0}, "draws must be at least 1"),
    ({"draws": 2.5}, "draws must be a whole number"),
    ({"draws": "10"}, "draws must be a whole number"),
    ({"draws": 10**14}, "memory"),
    ({"chains": -1}, "chains must be at least 1"),
    ({"chains": True}, "chains must be a whole number"),
    ({"warmup": -1}, "warmup must be at least 0"),
    ({"thin": 0}, "thin must be at least 1"),
    ({"threads": 0}, "threads must be at least 1"),
    ({"seed": -1}, "seed"),
    ({"seed": "abc"}, "seed"),
    ({"seed": np.random.RandomState(1)}, "seed"),
    ({"compile": "yes"}, "compile must be True"),
    ({"keep": "y"}, "keep names"),
    ({"keep": 3}, "keep"),
    ({"timeout": -1}, "timeout"),
    ({"until": 400}, "Converged"),
    ({"callback": 3}, "callback"),
    ({"executor": 3}, "executor"),
    ({"args": (1,)}, "args is for a log-density function"),
    ({"drawz": 10}, "Did you mean 'draws'"),
    ({"init": [0, 0, 0]}, r"shape \(3,\)"),
    ({"init": np.zeros((16, 2))}, r"shape \(16, 2\)"),
    ({"init": [0, np.nan]}, "finite"),
    ({"init": "zero"}, "real numbers"),
    ({"init": [0, 1j]}, "real numbers"),
    ({"init": [[0], [1, 2]]}, "real numbers"),
    ({"init": {"y": [0, 0]}}, "init"),
    ({"init": pk.PerChain(np.zeros((3, 2))), "chains": 4}, "3 points, but chains is 4"),
]


@pytest.mark.parametrize(("options", "message"), OPTIONS, ids=[str(o)[:30] for o, _ in OPTIONS])
def test_keywords(options, message):
    with pytest.raises(pk.ProbkitError, match=message) as caught:
        WALK.sample(PAIR, **options)
    assert isinstance(caught.value, ValueError | TypeError | MemoryError)


CALLS = [
    (lambda: pk.sample(3), "target must be"),
    (lambda: pk.sample(pk.Normal), "Call the class"),
    (lambda: pk.sample(stats.gamma), "gamma"),
    (lambda: pk.sample(stats.norm(0, -1)), "scale|parameters"),
    (lambda: pk.sample(NORMAL, pk.IID), "Call the class"),
    (lambda: pk.sample(NORMAL, 1000), "sampler must be"),
    (lambda: pk.sample(NORMAL, pk.RandomWalk(1)), "sampler must be"),
    (lambda: pk.sample(NORMAL, "rejection"), "needs arguments"),
    (lambda: pk.sample(NORMAL, "iid", warmup=10), "warmup means nothing"),
    (lambda: pk.sample(NORMAL, "iid", thin=2), "thin means nothing"),
    (lambda: pk.sample(NORMAL, "iid", init=0), "init means nothing"),
    (lambda: pk.sample(bell, "iid"), r"sample\(\)"),
    (lambda: pk.sample(bell, "latin_hypercube"), r"quantile\(\)"),
    (lambda: pk.sample(bell, init=[]), "init|length"),
    (lambda: pk.sample(bell, init=0, args=np.ones(3)), "args must be a tuple"),
    (lambda: pk.sample(lambda x: -x * x, init=[0, 0]), r"shape \(2,\)"),
    (lambda: pk.sample(lambda x: None, init=0), "None"),
    (lambda: pk.sample(lambda x: "low", init=0), "real number"),
    (lambda: pk.sample(lambda x: x * 1j, init=0), "real number"),
    (lambda: pk.sample(lambda x: x < 1, init=0), "real number"),
    (lambda: WALK.sample(lambda x: -x * x if x < 1 else None, init=0), "None"),
    (lambda: pk.sample(lambda x: np.nan * x), "not finite"),
    (lambda: pk.sample(lambda chain: -(chain**2), init={"chain": 0}), "'chain'"),
    (lambda: WALK.sample(pk.Poisson(3), init=0.5), "whole numbers"),
    (lambda: WALK.sample(pk.Dirichlet([1, 1, 1])), "never move"),
    (lambda: pk.MultivariateNormal([0, 0], [[2, 1], [0, 2]]), "symmetric"),
    (lambda: pk.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive"),
    (lambda: pk.Normal(0, -1), "scale"),
    (lambda: pk.RandomWalk(0), "scale must be positive"),
    (lambda: pk.RandomWalk("wide"), "real numbers"),
    (lambda: pk.RandomWalk(cov=[[2, 1], [0, 2]]), "symmetric"),
    (lambda: pk.RandomWalk(1, cov=[[1]]), "not both"),
    (lambda: metropolis(pk.RandomWalk([1, 2, 3]), PAIR), r"shape \(3,\)"),
    (lambda: metropolis(pk.RandomWalk(np.ones((2, 2))), PAIR), r"shape \(2, 2\)"),
    (lambda: metropolis(pk.RandomWalk(cov=np.eye(3)), PAIR), r"shape \(3, 3\)"),
    (lambda: metropolis(0.5), "RandomWalk"),
    (lambda: metropolis("independent_proposal"), "IndependentProposal"),
    (lambda: metropolis(pk.IndependentProposal(PAIR)), "Shapes must match"),
    (lambda: metropolis(pk.IndependentProposal(pk.Uniform(0, 1))), "support"),
    (lambda: metropolis(pk.IndependentProposal(pk.Poisson(3))), "discrete"),
    (lambda: metropolis(pk.ConditionalProposal(NORMAL)), "IndependentProposal"),
    (lambda: metropolis(pk.ConditionalProposal(lambda x: x + 1)), "must be a probkit"),
    (lambda: pk.MixtureProposal([]), "list of proposals"),
    (lambda: pk.MixtureProposal([pk.RandomWalk(1)], [1, 2]), "1 weights"),
    (lambda: pk.Importance(pk.RandomWalk(1)), "must be a probkit"),
    (lambda: pk.Importance(pk.Density(bell)).sample(NORMAL), r"sample\(\)"),
    (lambda: pk.Importance(NORMAL).sample(pk.Poisson(3)), "discrete"),
    (lambda: pk.Rejection(NORMAL), "exactly one"),
    (lambda: pk.Rejection(NORMAL, c=-1), "positive"),
    (lambda: pk.Rejection(NORMAL, c=[1, 2]), "one positive"),
    (lambda: pk.QuasiMonteCarlo("faure"), "sobol"),
    (lambda: pk.Gibbs(scan="sideways"), "systematic"),
    (lambda: gibbs(), "at least one"),
    (lambda: gibbs(a=lambda c: NORMAL, b=NORMAL), "'c'"),
    (lambda: gibbs(a=lambda b: b + 1, b=NORMAL), "must be a probkit"),
    (lambda: gibbs({"a": 0}, a=NORMAL, b=NORMAL), "init"),
    (lambda: WALK.sample(pk.Conditionals(a=NORMAL)), r"log_prob\(\)"),
    (lambda: with_propose(lambda x, rng: x + rng.normal(size=2)), r"\(y, log_hastings\)"),
    (lambda: with_propose(lambda x, rng: (x[0], 0.0)), r"shape \(\)"),
    (lambda: with_propose(lambda x, rng: (x + rng.normal(), None)), "log_hastings"),
    (lambda: with_step(lambda target, state, rng: state), "State and a dict"),
    (lambda: with_step(lambda target, state, rng: (pk.State(0.0, 0.0), {})), "flat vectors"),
    (lambda: with_step(lambda target, state, rng: (state, {"note": None})), "note"),
    (lambda: with_step(lambda t, s, rng: (s, {}), adapt=lambda t, w: None), "return a kernel"),
    (lambda: with_draw(lambda target, n, rng: rng.random(n)), "must return Draws"),
    (lambda: with_draw(lambda target, n, rng: pk.Draws(rng.random(3))), r"shape \(3,\)"),
    (lambda: with_draw(lambda t, n, rng: pk.Draws(rng.random(n), np.zeros((n, 2)))), "log_weight"),
    (lambda: with_draw(lambda t, n, rng: pk.Draws(np.full(n, np.nan))), "NaN"),
    (lambda: with_methods(), "nothing to sample"),
    (lambda: with_methods(sample=lambda self, rng, size=None: rng.random(3)), "Set its support"),
    (lambda: with_methods(log_prob=lambda self, x: -x, support=(0, 1)), "support must be"),
    (lambda: with_methods("latin_hypercube", quantile=lambda self, u: np.sqrt(u - 0.5)), "NaN"),
]


@pytest.mark.parametrize(("call", "message"), CALLS, ids=[message for _, message in CALLS])
def test_calls(call, message):
    with pytest.raises(pk.ProbkitError, match=message):
        call()


def test_a_fault_in_the_users_function_shows_as_itself():
    with pytest.raises(ZeroDivisionError):
        pk.sample(lambda x: 1 // 0, init=0.0)


@pytest.mark.parametrize("init", [None, np.zeros((8, 2))])
def test_a_function_that_fails_on_its_first_point_is_told_the_shape(init):
    def log_prob(theta):
        a, b = theta
        return -a * a - b * b

    with pytest.raises((TypeError, ValueError), match=r"one point, of shape \((8, 2)?\).*PerChain"):
        pk.sample(log_prob, init=init)


def test_slips_in_a_step_name_their_cure():
    with pytest.raises(TypeError, match="uses_gradient = True"):
        with_step(lambda target, state, rng: (pk.State(state.x + state.grad, 0.0), {}))
    with pytest.raises(pk.ArgumentTypeError, match=r"self\.init"):
        with_step(lambda target, state, rng: pk.metropolis_accept(state, state.x, 0.0, rng))


def test_a_model_without_a_start_names_the_term_to_blame():
    model = pk.Model(m=pk.Normal(0, 1), wall=lambda m: pk.Factor(np.where(m > 1e9, 0.0, -np.inf)))
    with pytest.raises(pk.SamplingError, match="There 'wall' has the log-density -inf"):
        pk.sample(model, "metropolis_hastings", compile=False, chains=1)


def test_the_real_obstacle_comes_before_a_needless_keyword():
    with pytest.raises(pk.ArgumentTypeError, match="draws of a prior"):
        pk.sample(bell, "smc", init=[0, 0])
