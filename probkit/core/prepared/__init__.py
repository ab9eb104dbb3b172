"""A user's distribution, made ready for one run.

``target`` is what samplers see. It compiles the user's code, and keeps it only if it earns
``trust``; else the ``evaluation`` is that of a ``black_box``, perhaps on ``executors``.
``recording`` turns points into draws, with the ``extras`` that the density returned.
"""

from probkit.core.prepared.target import Prepared

__all__ = ["Prepared"]
