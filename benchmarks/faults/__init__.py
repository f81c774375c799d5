"""Runs against a model server that fails at random. The tests of the adapters use the same server."""
