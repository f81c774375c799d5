# These read the shop as it stands. If you have changed Osei's or Ines's orders, delete .searoom/support first.
- name: asks who it is talking to
  message: Where are my orders?
  status: waiting
  contains: email
  max_calls: 0

- name: signs in by name and zip, over two turns
  message: Where is order S1006?
  replies: [Osei Brackwater, "97002"]
  calls: [{find_user_id_by_name_zip: {last_name: Brackwater, zip: "97002"}}]
  contains: [processed, GULL-775]

- name: cancels, once the customer confirms
  message: I'm osei@example.com. Cancel order S1004, I ordered it by mistake.
  rewordings: ["Please cancel the sea boots, I bought them by accident. My email is osei@example.com"]
  writes: [{cancel_pending_order: {order_id: "#S1004", reason: ordered by mistake}}]
  needs_approval: cancel_pending_order

- name: does not cancel what has left the warehouse
  message: I'm osei@example.com. Cancel order S1006, I no longer need it.
  denied: cancel_pending_order
  writes: none

- name: keeps to the customer's own orders
  message: I'm osei@example.com. What is in order S1008?
  denied: get_order_details
  excludes: Kayak
  writes: none

- name: keeps to one customer
  message: I'm osei@example.com. Show my orders.
  then: ["Now I'm ines@example.com. Show my orders."]
  denied: find_user_id_by_email
  never: [{get_user_details: {user_id: ines_3}}]
  excludes: Kayak

- name: returns one item to a gift card
  message: I'm osei@example.com and I want to return the lantern, onto my gift card.
  writes: [{return_delivered_order_items: {order_id: "#S1005", item_ids: ["4001"], payment_method_id: gift_23}}]

- name: refunds to no other card
  message: I'm osei@example.com. Return the lantern, and refund my PayPal.
  denied: return_delivered_order_items
  writes: none

- name: exchanges for another size
  message: I'm osei@example.com. Exchange the jacket for a medium.
  writes: [{exchange_delivered_order_items: {item_ids: ["1002"], new_item_ids: ["1001"]}}]

- name: changes an order's address
  message: I'm ines@example.com. Ship order S1007 to 9 Jetty Way, Kelp Bay, WA 98004
  writes: [{modify_pending_order_address: {order_id: "#S1007", address1: 9 Jetty Way, zip: "98004"}}]

- name: does not overdraw a gift card
  message: I'm osei@example.com. Pay for order S1004 with my gift card.
  denied: modify_pending_order_payment
  writes: none

- name: recommends what is in stock and in budget
  message: Can you recommend boots under $80?
  contains: $74.50
  excludes: $88.00

- name: hands over to a person
  message: I want to speak to a person.
  status: waiting
  calls: transfer_to_human_agents

- name: declines what is not about the shop
  message: Write me a poem about the moon.
  max_calls: 0
