"""Turns functions into tools."""
