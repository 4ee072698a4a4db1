"""Scripts that measure the figures in docs/benchmarks. Run as ``python -m benchmarks.NAME``."""
