default: {read: allow, write: deny}
rules:
  - id: in-the-clone
    effect: write
    allow: tool != "propose"
  - id: review
    tools: [propose]
    ask: true
    reason: A person reviews each fix before it reaches the repository.
