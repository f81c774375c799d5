# The shop's rules. The facts `identifies`, `owns`, `order` and `change` are in tools.py.
#
# The customer is whoever a sign-in tool returned in this thread. That is read from the journal, so no
# argument and no text can claim it. Denials are tried in order: identity comes first, so that later
# reasons give nothing away.
default: {read: allow, write: deny}
operators: {roles: [staff]}

rules:
  # Signing in
  - id: details-from-the-customer
    tools: [find_user_id_by_*]
    deny: '!from_user(args)'
    reason: Sign in only with details that the customer typed, exactly as typed.
  - id: one-customer
    tools: [find_user_id_by_*]
    deny: succeeded("find_user_id_by_*") && !identifies(args, last("find_user_id_by_*").result)
    reason: A conversation is for one customer. For another account, start a new one.
  - id: sign-in-first
    tools: [get_user_details, get_order_details, cancel_*, modify_*, return_*, exchange_*]
    deny: '!succeeded("find_user_id_by_*")'
    reason: The customer must first give their email, or their name and zip code.

  # Whose it is
  - id: own-profile
    tools: [get_user_details, modify_user_address]
    deny: args.user_id != last("find_user_id_by_*").result
    reason: That is not this customer's account.
  - id: own-orders
    tools: [get_order_details, cancel_*, modify_pending_*, return_*, exchange_*]
    deny: '!owns(last("find_user_id_by_*").result, args.order_id)'
    reason: This account has no order with that id.

  # What an order's status allows. Changing items, a return and an exchange each move it on, so each is once.
  - id: pending-only
    tools: [cancel_*, modify_pending_*]
    deny: order(args.order_id).status != "pending"
    reason: An order can be cancelled or changed only while it is pending, and its items are as ordered.
  - id: delivered-only
    tools: [return_*, exchange_*]
    deny: order(args.order_id).status != "delivered"
    reason: An order can have one return or exchange, after it is delivered.

  # Items
  - id: same-product
    tools: &swaps [modify_pending_order_items, exchange_*]
    deny: change(tool, args).swaps.exists(s, !s.same_product || s.same_item)
    reason: An item can be swapped only for another variant of the same product.
  - id: in-stock
    tools: *swaps
    deny: change(tool, args).swaps.exists(s, !s.in_stock)
    reason: The new item is out of stock.

  # Money
  - id: refund-destination
    tools: [return_*]
    deny: '[order(args.order_id)].exists(o, !(args.payment_method_id in o.paid_with + o.gift_cards))'
    reason: A refund goes back to the method that paid, or to one of the customer's gift cards.
  - id: method-on-file
    tools: &charges [modify_pending_order_payment, modify_pending_order_items, exchange_*]
    deny: '!(args.payment_method_id in order(args.order_id).on_file)'
    reason: That payment method is not on this account.
  - id: another-method
    tools: [modify_pending_order_payment]
    deny: args.payment_method_id in order(args.order_id).paid_with
    reason: The order is already paid with that method.
  - id: gift-card-balance
    tools: *charges
    deny: change(tool, args).overdraws
    reason: The gift card's balance does not cover that.

  # Who must agree
  - id: customer-confirms
    effect: write
    ask: true
    timeout: 7d
    reason: Please confirm this change.
  - id: large-refunds
    tools: &refunds [cancel_*, return_*, exchange_*, modify_pending_order_items]
    ask: change(tool, args).refund > 1000
    approvers: {roles: [staff]}
    reason: A refund of over $1,000 also needs a member of staff.

limits:
  # Limits are taken atomically, so these two also hold for sign-ins that are tried side by side.
  - id: sign-in-tries
    tools: [find_user_id_by_*]
    when: '!succeeded("find_user_id_by_*")'
    count: 5
    per: thread
    reason: That is too many tries to sign in. A member of staff can help.
  - id: one-sign-in
    tools: [find_user_id_by_*]
    when: '!succeeded("find_user_id_by_*") && identifies(args, null)'
    count: 1
    per: thread
    reason: A conversation is for one customer.
  - id: daily-refunds
    tools: *refunds
    sum: change(tool, args).refund
    max: 10000
    per: '[order(args.order_id).account, now.getFullYear(), now.getDayOfYear()]'
    reason: Refunds to one customer stop at $10,000 a day, even with approval.
