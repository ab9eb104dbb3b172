from probkit.distributions.families.counts import Multinomial  # noqa: F401
