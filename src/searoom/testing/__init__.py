"""Models for tests, which need no key and no network."""

from searoom.testing.models import FunctionModel, ScriptedModel, call

__all__ = ["FunctionModel", "ScriptedModel", "call"]
