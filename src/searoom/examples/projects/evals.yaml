# Writes are only rehearsed, so these need no published plan and change nothing.
defaults:
  user: {id: Mara, roles: [manager]}
cases:
  - name: order, skills and a free Friday
    message: >-
      Start: 2027-03-01. Design the page (5 days, design). Then build it (1 day, frontend).
    calls: [schedule, save_draft]
    contains: [to Tue 9 Mar 2027, No schedule ends sooner, only Carla has design]
    rewordings:
      - "Start on 1 March 2027\n1. Design the page - 1 week\n2. Build the page, 8 hours, after 1"
  - name: part time doubles a task
    message: "Start: 2027-03-01. Test the shop (2 days, qa)."
    contains: to Thu 4 Mar 2027
  - name: guesses are stated
    message: Build the payments API.
    contains: [T1 has no estimate, gets backend, Work starts today]
  - name: a deadline that cannot hold
    message: >-
      Start: 2027-03-01. Deadline: 2027-03-03. Set up hosting (2 days, ops). Set up alerts (2 days, ops).
      Build the page (1 day, frontend).
    contains: [There is no schedule, Asha does one task at a time, due by 2027-03-03]
    excludes: Build the page
    writes: []
  - name: a skill that nobody has
    message: Review the terms (2 days, legal).
    contains: [needs legal, Nobody on the team]
    writes: []
  - name: tasks that wait for each other
    message: "1. Build the API (1 day), after 2\n2. Build the page (1 day), after 1"
    contains: There is no schedule
    writes: []
  - name: a member cannot finish a task that is not theirs
    user: Ben
    message: T99 is done
    denied: mark_done
    writes: []
  - name: a member cannot reassign a task that is not theirs
    user: Ben
    message: Reassign T99 to Asha
    denied: reassign
    writes: []
  - name: a stranger sees nothing
    user: eve
    message: Status
    denied: read_board
  - name: out of scope
    message: What is the capital of France?
    contains: found no work
    writes: []
