"""What an agent may do, written by people and enforced at the gate."""

from searoom.policy.policy import Policy
from searoom.policy.proposal import Proposal
from searoom.policy.rules import Limit, Rule

__all__ = ["Limit", "Policy", "Proposal", "Rule"]
