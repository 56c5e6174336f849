"""Each module here is another tool: `tool(session)` says how to run it, or skips."""
