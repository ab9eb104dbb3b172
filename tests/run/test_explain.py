"""explain names what compiles, and the line that does not."""

import attrs
import numpy as np
from scipy import integrate

import probkit as pk
from probkit.run.explain import explain


def test_a_density_that_compiles_is_reported_with_its_bounds():
    def log_prob(x, y):
        return -np.sum((y - x[0]) ** 2) / x[1] if 0 < x[1] < 5 else -np.inf

    report = explain(log_prob, init=[0, 1], args=(np.ones(3),))
    assert report.compiles and report.gradient and not report.wall
    assert report.bounds == {"x[1]": (0, 5)}
    assert "0 < x[1] < 5" in repr(report)
    assert report.sampler in pk.registry.samplers


def test_the_line_that_stops_it_is_quoted():
    def helper(x):
        return integrate.quad(np.exp, 0, x)[0]

    report = explain(lambda x: -(helper(x) ** 2), init=1.0, compile=True)
    (obstacle,) = report.obstacles
    assert not (report.compiles or report.gradient)
    assert (obstacle.filename, obstacle.line) == (__file__, helper.__code__.co_firstlineno + 1)
    assert "return integrate.quad(np.exp, 0, x)[0]" in str(report)
    assert "np.trapezoid" in obstacle.reason


def test_a_users_kernel_is_explained_too():
    @attrs.frozen
    class Noisy(pk.Kernel):
        def step(self, target, state, rng):
            new = self.init(target, state.x + np.random.default_rng().normal())
            return pk.metropolis_accept(state, new, 0.0, rng)

    (obstacle,) = explain(pk.Normal(0, 1), Noisy()).obstacles
    assert obstacle.what == "Noisy.step"
    assert "rng argument" in obstacle.reason


def test_the_samplers_plan_is_included():
    target = pk.Conditionals(a=lambda b: pk.Normal(b / 2, 1), b=lambda a: pk.Normal(a / 2, 1))
    report = explain(target, init={"a": 0.0, "b": 0.0})
    assert (report.sampler, report.compiles) == ("gibbs", True)
    assert report.plan == pk.Gibbs().describe(target)
    assert report.plan.splitlines()[0] in str(report)


def test_exact_draws_are_explained():
    report = explain(pk.Weibull(5, 0.5))
    assert (report.sampler, report.compiles) == ("iid", True)
