"""The one driver: chains, seeds, warm-up, stopping, storage, diagnostics and the result."""
