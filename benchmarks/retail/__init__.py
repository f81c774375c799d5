"""Plays the retail tasks of tau2-bench through the `support` application."""
