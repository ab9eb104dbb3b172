"""What parallel tempering and SMC are made of.

Both follow a ``tempered`` path from one of the ``references`` to the target, and estimate the
``evidence``. The first has a ``ladder``; the second has ``particles`` and a ``pilot`` run.
"""
