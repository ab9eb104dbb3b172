"""Eleven posteriors as probkit models. Each function takes posteriordb's data."""

import numpy as np

import probkit as pk


def eight_schools(d):
    return pk.Model(
        mu=pk.Normal(0, 5),
        tau=pk.HalfCauchy(5),
        z=pk.Normal(0, 1, shape=8),
        theta=lambda mu, tau, z: mu + tau * z,
        y=lambda theta, sigma: pk.Normal(theta, sigma),
    ).observe(y=d["y"], sigma=d["sigma"])


def kidiq_design(d):
    school, iq = d["mom_hs"], d["mom_iq"]
    return np.column_stack([np.ones(len(iq)), school, iq, school * iq])


def kidiq(d):
    return pk.Model(
        beta=pk.Flat(shape=4),
        sigma=pk.HalfCauchy(2.5),
        y=lambda X, beta, sigma: pk.Normal(X @ beta, sigma),
    ).observe(y=d["kid_score"], X=kidiq_design(d))


def lags(d):
    return np.column_stack([d["y"][d["K"] - k : -k] for k in range(1, d["K"] + 1)])


def ar_k(d):
    return pk.Model(
        alpha=pk.Normal(0, 10),
        beta=pk.Normal(0, 10, shape=d["K"]),
        sigma=pk.HalfCauchy(2.5),
        y=lambda X, alpha, beta, sigma: pk.Normal(alpha + X @ beta, sigma),
    ).observe(y=d["y"][d["K"] :], X=lags(d))


def centred(d):
    return d["X"][:, 1:] - d["X"][:, 1:].mean(axis=0)


def diamonds(d):
    return pk.Model(
        b=pk.Normal(0, 1, shape=d["K"] - 1),
        Intercept=pk.StudentT(3, 8, 10),
        sigma=pk.StudentT(3, 0, 10, support=pk.Positive()),
        y=lambda X, b, Intercept, sigma: pk.Normal(Intercept + X @ b, sigma),
    ).observe(y=d["Y"], X=centred(d))


def gauss_mix(d):
    return pk.Model(
        mu=pk.Normal(0, 2, shape=2, support=pk.Ordered(2)),
        sigma=pk.HalfNormal(2, shape=2),
        theta=pk.Beta(5, 5),
        y=lambda mu, sigma, theta: pk.Mixture(
            [pk.Normal(mu[0], sigma[0]), pk.Normal(mu[1], sigma[1])], [theta, 1 - theta]
        ),
    ).observe(y=d["y"])


def garch(d):
    y, first = d["y"], d["sigma1"] ** 2

    def log_prob(mu, alpha0, alpha1, share):
        beta1 = share * (1 - alpha1)

        def step(variance, error):
            return alpha0 + alpha1 * error**2 + beta1 * variance, variance

        variances = pk.scan(step, first, y - mu)[1]
        return np.log1p(-alpha1) - 0.5 * np.sum(np.log(variances) + (y - mu) ** 2 / variances)

    return pk.Model(
        mu=pk.Flat(),
        alpha0=pk.Flat(support=pk.Positive()),
        alpha1=pk.Uniform(0, 1),
        share=pk.Uniform(0, 1),
        beta1=lambda alpha1, share: share * (1 - alpha1),
        y=lambda mu, alpha0, alpha1, share: pk.Factor(log_prob(mu, alpha0, alpha1, share)),
    )


def gp_poisson(d):
    squares = np.subtract.outer(d["x"], d["x"]) ** 2.0

    def latent(rho, alpha, z):
        cov = alpha**2 * np.exp(squares * (-0.5 / rho**2)) + 1e-10 * np.eye(len(squares))
        return np.linalg.cholesky(cov) @ z

    return pk.Model(
        rho=pk.Gamma(25, rate=4),
        alpha=pk.HalfNormal(2),
        z=pk.Normal(0, 1, shape=d["N"]),
        f=latent,
        k=lambda f: pk.Poisson(log_rate=f),
    ).observe(k=d["k"])


def hmm(d):
    def forward(theta1, theta2, mu):
        emissions = -0.5 * (d["y"][:, None] - mu) ** 2
        log_transitions = np.log(np.stack([theta1, theta2]))

        def step(log_alpha, emission):
            return pk.logsumexp(log_alpha[:, None] + log_transitions, axis=0) + emission, None

        return pk.Factor(pk.logsumexp(pk.scan(step, emissions[0], emissions[1:])[0]))

    return pk.Model(
        theta1=pk.Dirichlet([1, 1]),
        theta2=pk.Dirichlet([1, 1]),
        mu=pk.Normal([3, 10], 1, support=pk.Ordered(2, low=0)),
        y=forward,
    )


def radon(d):
    def level(m, sa, z, b, county, uranium, floor, sy):
        return pk.Normal(m + sa * z[county] + b[0] * uranium + b[1] * floor, sy)

    return pk.Model(
        m=pk.Normal(0, 10),
        b=pk.Normal(0, 10, shape=2),
        sa=pk.HalfNormal(1),
        sy=pk.HalfNormal(1),
        z=pk.Normal(0, 1, shape=d["J"]),
        y=level,
    ).observe(
        y=d["log_radon"],
        county=d["county_idx"] - 1,
        uranium=d["log_uppm"],
        floor=d["floor_measure"],
    )


def irt(d):
    return pk.Model(
        st=pk.HalfCauchy(2),
        sa=pk.HalfCauchy(2),
        sb=pk.HalfCauchy(2),
        mb=pk.Normal(0, 5),
        theta=lambda st: pk.Normal(0, st, shape=d["J"]),
        a=lambda sa: pk.LogNormal(0, sa, shape=d["I"]),
        b=lambda mb, sb: pk.Normal(mb, sb, shape=d["I"]),
        y=lambda a, b, theta: pk.Bernoulli(logits=a[:, None] * (theta - b[:, None])),
    ).observe(y=d["y"])


def wells_design(d):
    return np.column_stack([np.ones(d["N"]), d["dist"] / 100, d["arsenic"], d["educ"] / 4])


def wells(d):
    return pk.Model(beta=pk.Flat(shape=4), y=lambda X, beta: pk.Bernoulli(logits=X @ beta)).observe(
        y=d["switched"], X=wells_design(d)
    )


#: The model, its data set and the name of its reference draws, if it has any.
POSTERIORS = {
    "eight_schools": (eight_schools, "eight_schools", "eight_schools-eight_schools_noncentered"),
    "kidiq": (kidiq, "kidiq", "kidiq-kidscore_interaction"),
    "arK": (ar_k, "arK", "arK-arK"),
    "diamonds": (diamonds, "diamonds", "diamonds-diamonds"),
    "gauss_mix": (gauss_mix, "low_dim_gauss_mix", "low_dim_gauss_mix-low_dim_gauss_mix"),
    "garch": (garch, "garch", "garch-garch11"),
    "gp_pois_regr": (gp_poisson, "gp_pois_regr", "gp_pois_regr-gp_pois_regr"),
    "hmm": (hmm, "hmm_example", "hmm_example-hmm_example"),
    "radon": (radon, "radon_mn", None),
    "irt_2pl": (irt, "irt_2pl", None),
    "wells": (wells, "wells_data", None),
}
