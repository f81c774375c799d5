"""Events, state, decisions, protocols and errors. Nothing here does I/O."""
