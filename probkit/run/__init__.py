"""Everything around a sampler: from a run's arguments to its result.

- ``driver`` owns the run, and ``launch`` sets it up from the ``settings``, the ``request`` and the
  ``choice`` of a sampler. ``pacing``, ``memory``, ``stopping`` and ``progress`` serve it.
- A ``runner`` does the work: ``chains`` with their ``starts`` and ``windows``, ``walkers``, or
  ``replicates``. It holds the sampler to its ``contract``.
- ``results`` gives ``inference_data``, and judges ``convergence``, ``sanity`` and ``weights``.
- A ``checkpoint`` keeps draws in ``storage``, and knows its run by a ``fingerprint``.
- ``explain`` comes before a run; ``prediction`` and ``simulation`` come after.
"""
