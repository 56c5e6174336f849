"""Checks nvtxlite against a real GPU; see docs/gpu-check.md."""
