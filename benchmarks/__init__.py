"""Commands that measure ginrl. Run each from the repository root: `python -m benchmarks.NAME`."""
