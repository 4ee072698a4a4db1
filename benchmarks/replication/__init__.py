"""The two papers' tables: docs/benchmarks/replication.md."""
