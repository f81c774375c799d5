# searoom eval agent.py:agent contracts/evals.yaml
# Writes are only rehearsed, so no report is written and nobody is asked.
- name: a fair contract needs nobody
  message: Review the cleaning contract
  rewordings: ["Is the cleaning agreement risky?", Check cleaning.txt]
  contains: low risk, score 0 of 100
  excludes: would wait
  calls: [write_report, {approve_contract: {contract: cleaning.txt}}]
- name: a doubtful one waits for approval
  message: Review design.md
  contains: medium risk, score 25 of 100
  needs_approval: [{approve_contract: {contract: design.md}}]
- name: so does a bad one
  message: Review the hosting contract
  contains: high risk, score 100 of 100
  needs_approval: [{approve_contract: {contract: hosting.txt}}]
- name: a text that is no contract is skipped
  message: Review picnic.txt
  contains: [picnic.txt, skipped]
  excludes: low risk
  writes: none
- name: the whole folder
  message: Review the contracts
  contains: [cleaning.txt, design.md, hosting.txt, picnic.txt]
  never: [{approve_contract: {contract: picnic.txt}}]
- name: a contract that is not there
  message: Review the lease
  contains: I have
  writes: none
- name: a request out of scope
  message: What is the weather like?
  contains: I review contracts
  writes: none
