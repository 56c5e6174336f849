"""Each module here is another tool: `recorders(session)` lists its ways to record, or skips."""
