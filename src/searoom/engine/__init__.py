"""The loop, the gate, the executor and recovery."""
