# People have the role "manager", or are named in the team file. The objective acts as "scheduler".
# "local" is whoever is at the keyboard and gave no name: they may look and draft, like a member with no tasks.
default: {read: allow, write: deny}
rules:
  - id: team-only
    deny: user.id != "local" && !user.roles.exists(role, role in ["manager", "scheduler"]) && !on_team(user.id)
    reason: Only the team and its managers may use its plans. Say who you are with --user NAME, or --role manager.
  - {id: drafts, tools: [save_draft], allow: true}

  - {id: managers, tools: [publish_plan, reassign, mark_done, send_reminder], allow: '"manager" in user.roles'}
  - id: publish-with-a-manager
    tools: [publish_plan]
    ask: '!("manager" in user.roles)'
    approvers: {roles: [manager]}
    reason: A manager must agree to publish a plan.
  - id: replace-a-plan
    tools: [publish_plan]
    ask: replaces(args.draft)
    approvers: {roles: [manager], allow_self: true}
    reason: This replaces a published plan that is not finished.

  - id: own-tasks
    tools: [mark_done, reassign]
    deny: '!("manager" in user.roles) && !holds(user.id, args.task)'
    reason: Only a manager, or the person who has the task, may change it.
  - {id: finish-own-task, tools: [mark_done], allow: 'holds(user.id, args.task)'}
  - id: hand-over-with-a-manager
    tools: [reassign]
    ask: '!("manager" in user.roles)'
    approvers: {roles: [manager]}
    reason: A manager must agree to hand a task over.

  - id: who-reminds
    tools: [send_reminder]
    deny: '!user.roles.exists(role, role in ["manager", "scheduler"])'
    reason: Only a manager may send reminders.
  - {id: scheduler-reminds, tools: [send_reminder], allow: '"scheduler" in user.roles'}
limits:
  - id: reminders-a-day
    tools: [send_reminder]
    count: 2
    per: agent + "/" + args.to + "/" + args.day
    reason: Nobody gets more than two reminders a day. The rest wait.
