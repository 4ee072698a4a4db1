"""The true gaps and accuracy of fitted models: docs/benchmarks/training.md."""
