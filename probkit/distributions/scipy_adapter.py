from probkit.distributions.scipy_stats.adapter import from_scipy  # noqa: F401
