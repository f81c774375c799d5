# `version` and `risk` are facts. They read the file again at each check, so no argument can choose the route.
default: {read: allow, write: deny}
fact_timeout: 2m
rules:
  - id: reports
    tools: [write_report]
    allow: true
  - id: unchanged
    tools: [approve_contract]
    deny: version(args.contract) != args.version
    reason: The contract or the rules changed after the review. Review it again.
  - id: reviewed
    tools: [approve_contract]
    deny: '!succeeded("assess_contract", {"contract": args.contract, "version": args.version})'
    reason: Only a version that was reviewed can be approved. Review it again.
  - id: low-risk
    tools: [approve_contract]
    allow: risk(args.contract) == "low"
  - id: legal
    tools: [approve_contract]
    ask: risk(args.contract) != "low"
    approvers: {roles: [legal]}
    reason: Legal approves a contract of medium or high risk.
  - id: director
    tools: [approve_contract]
    ask: risk(args.contract) == "high"
    approvers: {roles: [director]}
    reason: High risk also needs a director.
