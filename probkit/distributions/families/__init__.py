"""The built-in distributions.

- The bases: ``family``, ``univariate``, and the domains of their ``parameters``.
- Real numbers: ``location_scale``, ``positive``, ``lifetimes`` and ``bounded``.
- Whole numbers: ``counts`` and ``trials``.
- Vectors and matrices: ``multivariate`` and ``matrices``.
- Made from other distributions: ``mixture``, ``truncated``, ``narrowed``, ``shifted``, ``wrapped``.
"""
