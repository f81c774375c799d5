"""Repair of recorded model plans on PlanBench."""
