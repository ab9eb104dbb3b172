"""How the adaptive proposal tunes: a ``learner`` fits a ``frame`` and ``clusters`` to a ``trail``."""
