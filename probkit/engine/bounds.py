from probkit.engine.structure.bounds import *  # noqa: F403
