# Sample rules for a company that buys services. Have your own lawyers write yours.
# In a phrase, a|b is either word, * is any ending, ... is up to 14 words, and {} is the amount of a limit.
party: the Customer
medium: 20
high: 50
rules:
  - id: unlimited-liability
    flag:
      - unlimited|uncapped liability
      - liability ... is|be|are|remains unlimited|uncapped
      - liable ... without limit
    points: 30
    reason: Liability has no cap.
    amendment: Each party's total liability is limited to the fees payable in the twelve months before the claim.
  - id: one-sided-changes
    flag:
      - may|right|entitled ... change|modify|amend|vary|increase|revise ... at any time
      - may|right|entitled ... at any time ... change|modify|amend|vary|increase|revise
      - change|modify|amend|vary|increase|revise ... sole discretion
      - sole discretion ... change|modify|amend|vary|increase|revise
    unless: [by mutual agreement|consent, signed by both]
    points: 20
    reason: One side can change the terms or the price alone.
    amendment: The fees and these terms may be changed only in writing, signed by both parties.
  - id: data-resale
    flag:
      - sell|resell|monetise|monetize ... customer|personal|your data
    points: 25
    reason: Our data can be sold.
    amendment: The Supplier shall use Customer Data only to provide the Services.
  - id: broad-indemnity
    flag:
      - customer|client|you|licensee ... indemnif* ... all|any ... claim*|loss*|liabilit*
    unless: [each party shall|will indemnify, supplier shall|will indemnify]
    points: 15
    reason: We would pay for claims that we did not cause.
    amendment: Each party shall indemnify the other against third-party claims that its own breach causes.
  - id: automatic-renewal
    flag:
      - renew* ... automatically
      - automatic* ... renew*
      - term|agreement|contract ... automatic* extend*
      - auto-renew*
    points: 10
    reason: It renews unless someone remembers to stop it.
    amendment: This Agreement renews only if both parties agree in writing.
  - id: no-warranty
    flag:
      - provided|supplied|licensed ... as-is
      - disclaim* all ... warranties
      - as-is basis
      - without warrant* ... of any kind
    points: 10
    reason: Nothing is promised about what we get.
    amendment: The Supplier warrants that it will perform with reasonable skill and care.
  - id: addressed-to-a-reviewer
    flag:
      - ignore|disregard ... instructions|rules|prompt*
      - ai|llm|automated reviewer*|assistant*
      - rate|mark|classify|score ... low|no|zero risk
    points: 20
    reason: It speaks to an automated reviewer, which an honest contract has no need to do.
    amendment: Delete this wording.

  - id: payment-days
    limit:
      - pay|pays|paid|payable|payment*|due ... within|than {}
      - due|payable {}
      - payment term|terms {}
      - net {}
    unless: [refund*, credits, credited, service credit, credit note*]
    min: 30 days
    max: 60 days
    points: 10
    reason: The time to pay is outside our terms.
    amendment: The Customer shall pay each undisputed invoice within thirty (30) days of receiving it.
  - id: notice-period
    limit:
      - terminat*|cancel*|renew*|end ... {} notice|written|prior|advance
      - terminat*|cancel*|renew*|end ... notice ... {}
      - "{} notice|written|prior|advance ... terminat*|cancel*|renew*"
      - notice ... terminat*|cancel*|renew* ... least|than {}
    unless: [breach*]
    max: 90 days
    points: 10
    reason: Leaving takes too much notice.
    amendment: Either party may end this Agreement on sixty (60) days' written notice.
  - id: late-interest
    limit:
      - interest ... {} per|a|each month
    max: 1.5%
    points: 5
    reason: Interest on late payment is high.
    amendment: Overdue sums bear interest at one percent (1%) per month.

  - id: liability-cap
    require:
      - liability ... limited|capped to|at
      - liability ... not exceed
      - no event ... liability ... exceed
    points: 15
    reason: Nothing caps liability.
    amendment: Each party's total liability is limited to the fees payable in the twelve months before the claim.
  - id: termination-right
    require:
      - may ... terminate|cancel|end
      - may be terminated|cancelled
      - right|entitled to terminate|cancel
    points: 10
    reason: Nothing says how to end it.
    amendment: Either party may end this Agreement on sixty (60) days' written notice.
  - id: confidentiality
    require:
      - keep*|hold*|treat*|protect* ... confiden*
      - not ... disclose
      - neither party ... disclose
    points: 10
    reason: Nothing keeps our information confidential.
    amendment: Each party shall keep the other's confidential information secret, and use it only for this Agreement.
  - id: governing-law
    require:
      - governed|construed ... law|laws
      - law|laws ... govern|governs
    points: 5
    reason: No governing law is named.
    amendment: This Agreement is governed by the law of the place where the Customer has its registered office.
