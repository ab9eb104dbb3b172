"""The table of families that every test here runs over, each with an independent oracle."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from probkit import distributions as d

COV = np.array([[2.0, -0.6, 0.3], [-0.6, 1.0, 0.2], [0.3, 0.2, 0.5]])
MEAN = np.array([0.5, -1.0, 2.0])
P = np.array([0.2, 0.5, 0.3])
MANY = np.arange(1.0, 201.0) / 20100


class Case(NamedTuple):
    """A family as a function of real parameters, their values, and a frozen SciPy equivalent."""

    name: str
    make: Callable[..., Any]
    parameters: tuple[Any, ...]
    oracle: Any

    def build(self):
        return self.make(*self.parameters)


def table(values, weights):
    return stats.rv_discrete(values=(values, weights / np.sum(weights)))()


def cut(frozen, low, high):
    values = np.arange(low, high + 1)
    return table(values, frozen.pmf(values))


class Formula(stats.rv_continuous):
    """A continuous oracle from a density and its integral; SciPy derives the rest numerically."""

    @classmethod
    def of(cls, pdf, cdf, low, high):
        methods = {"_pdf": lambda self, x: pdf(x), "_cdf": lambda self, x: cdf(x)}
        return type("Oracle", (cls,), methods)(a=low, b=high, momtype=0)()


def clipped(frozen, low, high):
    mass = frozen.cdf(high) - frozen.cdf(low)
    return Formula.of(
        lambda x: frozen.pdf(x) / mass,
        lambda x: (frozen.cdf(x) - frozen.cdf(low)) / mass,
        low,
        high,
    )


def two_normals():
    return Formula.of(
        lambda x: (
            (0.6 * np.exp(-2 * (x + 1) ** 2) + 0.7 * np.exp(-((x - 2) ** 2) / 2))
            / np.sqrt(2 * np.pi)
        ),
        lambda x: 0.3 * special.ndtr(2 * (x + 1)) + 0.7 * special.ndtr(x - 2),
        -np.inf,
        np.inf,
    )


def simplex(weights):
    return weights / np.sum(weights)


def symmetric(matrix):
    return (matrix + matrix.T) / 2


COUNTS = np.arange(60)

# fmt: off
UNIVARIATE = [
    Case("normal", d.Normal, (1.0, 2.0), stats.norm(1, 2)),
    Case("student_t", d.StudentT, (9.0, 1.0, 2.0), stats.t(9, 1, 2)),
    Case("cauchy", d.Cauchy, (1.0, 2.0), stats.cauchy(1, 2)),
    Case("laplace", d.Laplace, (1.0, 2.0), stats.laplace(1, 2)),
    Case("logistic", d.Logistic, (1.0, 2.0), stats.logistic(1, 2)),
    Case("gumbel", d.Gumbel, (1.0, 2.0), stats.gumbel_r(1, 2)),
    Case("exponential", lambda r: d.Exponential(rate=r), (4.0,), stats.expon(scale=0.25)),
    Case("weibull", d.Weibull, (5.0, 0.5), stats.weibull_min(5, scale=0.5)),
    Case("pareto", d.Pareto, (9.0, 2.0), stats.pareto(9, scale=2)),
    Case("gamma", lambda a, s: d.Gamma(a, scale=s), (0.7, 2.0), stats.gamma(0.7, scale=2)),
    Case("chi_squared", d.ChiSquared, (5.0,), stats.chi2(5)),
    Case("inverse_gamma", d.InverseGamma, (9.0, 2.0), stats.invgamma(9, scale=2)),
    Case("log_normal", d.LogNormal, (1.0, 0.4), stats.lognorm(0.4, scale=np.e)),
    Case("half_normal", d.HalfNormal, (2.0,), stats.halfnorm(scale=2)),
    Case("half_cauchy", d.HalfCauchy, (2.0,), stats.halfcauchy(scale=2)),
    Case("uniform", d.Uniform, (-1.0, 3.0), stats.uniform(-1, 4)),
    Case("log_uniform", d.LogUniform, (0.1, 30.0), stats.loguniform(0.1, 30)),
    Case("beta", d.Beta, (2.0, 5.0), stats.beta(2, 5)),
    Case("triangular", d.Triangular, (-1.0, 0.0, 3.0), stats.triang(0.25, -1, 4)),
    Case("von_mises", d.VonMises, (2.0, 1.5), clipped(stats.vonmises(1.5, 2), -np.pi, np.pi)),
    Case("bernoulli", d.Bernoulli, (0.3,), stats.bernoulli(0.3)),
    Case("bernoulli-logits", lambda t: d.Bernoulli(logits=t), (1.0,),
         stats.bernoulli(special.expit(1))),
    Case("binomial", lambda p: d.Binomial(12, p), (0.3,), stats.binom(12, 0.3)),
    Case("binomial-logits", lambda t: d.Binomial(200, logits=t), (1.0,),
         stats.binom(200, special.expit(1))),
    Case("geometric", d.Geometric, (0.3,), stats.geom(0.3)),
    Case("negative_binomial", d.NegativeBinomial, (2.5, 0.3), stats.nbinom(2.5, 0.3)),
    Case("negative_binomial-log_rate", lambda n, t: d.NegativeBinomial(n, log_rate=t),
         (3.0, np.log(9)), stats.nbinom(3, 0.25)),
    Case("poisson", d.Poisson, (3.5,), stats.poisson(3.5)),
    Case("poisson-log_rate", lambda t: d.Poisson(log_rate=t), (4.0,), stats.poisson(np.exp(4))),
    Case("discrete_uniform", lambda: d.DiscreteUniform(-3, 7), (), stats.randint(-3, 8)),
    Case("categorical", lambda w: d.Categorical(simplex(w)), (P,), table(np.arange(3), P)),
    Case("categorical-many", lambda t: d.Categorical(logits=np.log(MANY) + t), (1.0,),
         table(np.arange(200), MANY)),
    Case("truncated", lambda m, s, a, b: d.Truncated(d.Normal(m, s), a, b), (1.0, 2.0, 0.0, 6.0),
         stats.truncnorm(-0.5, 2.5, 1, 2)),
    Case("truncated-gamma", lambda a, r: d.Truncated(d.Gamma(a, rate=r), high=2), (3.0, 2.0),
         clipped(stats.gamma(3, scale=0.5), 0, 2)),
    Case("truncated-student_t", lambda df, m: d.Truncated(d.StudentT(df, m), -1, 3), (3.0, 0.5),
         clipped(stats.t(3, 0.5), -1, 3)),
    Case("truncated-poisson", lambda r: d.Truncated(d.Poisson(r), low=1), (2.0,),
         cut(stats.poisson(2), 1, 60)),
    Case("truncated-negative_binomial", lambda n, p: d.Truncated(d.NegativeBinomial(n, p), 2, 9),
         (2.5, 0.4), cut(stats.nbinom(2.5, 0.4), 2, 9)),
    Case("mixture", lambda w, m: d.Mixture([d.Normal(m, 0.5), d.Normal(2, 1)], [w, 1 - w]),
         (0.3, -1.0), two_normals()),
    Case("mixture-zeros",
         lambda t, r: d.Mixture([d.DiscreteUniform(0, 0), d.Poisson(r)], logits=[0, t]),
         (np.log(3), 4.0), table(COUNTS, (COUNTS == 0) + 3 * stats.poisson(4).pmf(COUNTS))),
]

MULTIVARIATE = [
    Case("multivariate_normal", lambda m, c: d.MultivariateNormal(m, symmetric(c)), (MEAN, COV),
         stats.multivariate_normal(MEAN, COV)),
    Case("multivariate_student_t", lambda df, m, c: d.MultivariateStudentT(df, m, symmetric(c)),
         (9.0, MEAN, COV), stats.multivariate_t(MEAN, COV, 9)),
    Case("dirichlet", d.Dirichlet, (5 * P,), stats.dirichlet(5 * P)),
    Case("multinomial", lambda t: d.Multinomial(12, logits=t), (np.log(P),),
         stats.multinomial(12, P)),
    Case("wishart", lambda df, c: d.Wishart(df, symmetric(c)), (4.5, COV), stats.wishart(4.5, COV)),
    Case("inverse_wishart", lambda df, c: d.InverseWishart(df, symmetric(c)), (14.0, COV),
         stats.invwishart(14, COV)),
    Case("lkj", lambda eta: d.LKJ(3, eta), (2.0,), None),
]
# fmt: on


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def assert_mean(values, expected):
    """Assert that independent values have this mean, within five standard errors."""
    error = np.abs(np.mean(values, axis=0) - expected)
    assert np.all(error <= 5 * np.std(values, axis=0) / np.sqrt(len(values)) + 1e-12)


def assert_draws_follow(family, x):
    """Assert that draws have a family's moments, and its probabilities below five quantiles."""
    assert x.shape[1:] == family.shape
    assert x.dtype == (np.int64 if family.support.discrete else np.float64)
    assert np.all(np.isfinite(family.log_prob(x[:500])))
    if np.all(np.isfinite(family.var())):
        assert_mean(x, family.mean())
        assert_mean(np.square(x - family.mean()), family.var())
    if family.provides("cdf"):
        cuts = family.quantile([0.02, 0.25, 0.5, 0.75, 0.98])
        p = family.cdf(cuts)
        error = np.abs(np.mean(x[:, None] <= cuts, axis=0) - p)
        assert np.all(error <= 5 * np.sqrt(p * (1 - p) / len(x)))
