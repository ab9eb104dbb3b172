"""Benchmarks against peers. Run one with ``python -m tests.benchmarks.NAME``."""
