"""Reads the public surface from the code. `make reference` writes its snapshot and its reference pages."""
