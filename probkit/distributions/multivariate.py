from probkit.distributions.families.multivariate import MultivariateNormal  # noqa: F401
