default: {read: allow, write: deny}
rules:
  - id: tracker
    tools: [open_task, attach_ticket, notify_team]
    allow: true
  - id: true-updates
    tools: [update_customer]
    allow: 'task_state(args.ticket) == "closed" || args.status == "investigating" && task_state(args.ticket) == "open"'
limits:
  - {id: one-task, tools: [open_task], count: 1}
  - {id: one-attachment, tools: [attach_ticket], count: 1}
  - {id: one-post, tools: [notify_team], count: 1}
  - {id: updates-in-a-run, tools: [update_customer], count: 200}
  - id: each-update-once
    tools: [update_customer]
    count: 1
    per: '[agent, args.ticket, args.status]'
    reason: A customer is told each thing once.
