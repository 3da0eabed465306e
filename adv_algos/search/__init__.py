"""The closed-loop search for crashes that are a policy's own fault. `run.search` is its entry point."""
