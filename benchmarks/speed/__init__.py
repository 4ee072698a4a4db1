"""Time against peers and floors: docs/benchmarks/speed.md."""
