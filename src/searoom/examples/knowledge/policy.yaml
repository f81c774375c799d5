# Who may read which document is in the folder's own access.yaml, which every tool applies.
# Documents are text that others wrote, so a write that is added to this agent needs a rule of its own.
default: {read: allow, write: deny}
