"""Benchmarks of an installed nvtxlite. See docs/benchmarks.md."""
