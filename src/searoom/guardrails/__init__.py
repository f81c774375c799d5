"""Checks on what goes into and comes out of a run, and redaction that a tool can reverse."""

from searoom.guardrails.detectors import Detector, PersonalData, Secrets
from searoom.guardrails.hosts import Hosts
from searoom.guardrails.middleware import Guardrails
from searoom.guardrails.redaction import reveal
from searoom.guardrails.residency import Residency
from searoom.guardrails.topics import ModelTopics, Topic, Topics
from searoom.guardrails.verdicts import Guard, Subject, Verdict

__all__ = [
    "Detector",
    "Guard",
    "Guardrails",
    "Hosts",
    "ModelTopics",
    "PersonalData",
    "Residency",
    "Secrets",
    "Subject",
    "Topic",
    "Topics",
    "Verdict",
    "reveal",
]
