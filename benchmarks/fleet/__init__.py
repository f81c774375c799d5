"""Runs with writes and approvals on three workers, through kills, a freeze and database restarts."""
