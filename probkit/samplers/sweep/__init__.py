"""The parts of a Gibbs sweep.

``plan`` gives each ``block`` of variables one of the ``updates``: a draw that is ``exact``,
``conjugate`` or by ``enumeration``, a move of all its ``elements``, or a ``nested`` kernel.
Integers with ``ties`` also move together.
"""
