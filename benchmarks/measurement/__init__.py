"""How close corrected figures come to the truth: docs/benchmarks/measurement.md."""
