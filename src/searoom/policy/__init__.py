"""What an agent may do, written by people and enforced at the gate."""

from searoom.policy.policy import Policy
from searoom.policy.proposal import Proposal
from searoom.policy.rules import Limit, Rule
from searoom.policy.webhook import Webhook

__all__ = ["Limit", "Policy", "Proposal", "Rule", "Webhook"]
