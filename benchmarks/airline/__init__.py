"""The airline rules of tau-bench as a policy, tried on recorded episodes."""
