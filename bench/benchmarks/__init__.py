"""Each module here is a benchmark: `run(session)` measures, and returns a Table."""
