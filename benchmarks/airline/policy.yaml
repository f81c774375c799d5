# The rules of tau-bench's airline domain. The facts are in world.py.
default: {read: allow, write: ask}   # The customer confirms each change to a booking.

rules:
  - id: own-account
    tools: [book_reservation, send_certificate]
    deny: args.user_id != user.id
    reason: Act only for the customer you are talking to.
  - id: own-reservation
    tools: [cancel_reservation, update_reservation_*]
    deny: reservation(args.reservation_id).user_id != user.id
    reason: The reservation belongs to someone else.
  - id: transfer
    tools: [transfer_to_human_agents]
    allow: true

  # Cancelling
  - id: cancel-flown
    tools: [cancel_reservation]
    deny: reservation(args.reservation_id).flights.exists(f, f.status in ["flying", "landed"])
    reason: Part of the trip has been flown. Transfer the customer to a person.
  - id: cancel-no-ground
    tools: [cancel_reservation]
    deny: >-
      [reservation(args.reservation_id)].all(r,
        timestamp(clock()) - timestamp(r.created_at) > duration("24h")
        && r.cabin != "business"
        && !r.flights.exists(f, f.status == "cancelled")
        && r.insurance != "yes")
    reason: After 24 hours, only a business trip, an insured one or one that the airline cancelled can be cancelled.
  - id: cancel-by-right
    tools: [cancel_reservation]
    allow: >-
      [reservation(args.reservation_id)].all(r,
        timestamp(clock()) - timestamp(r.created_at) <= duration("24h")
        || r.cabin == "business"
        || r.flights.exists(f, f.status == "cancelled"))
  - id: cancel-on-insurance
    tools: [cancel_reservation]
    ask: >-
      [reservation(args.reservation_id)].all(r,
        timestamp(clock()) - timestamp(r.created_at) > duration("24h")
        && r.cabin != "business"
        && !r.flights.exists(f, f.status == "cancelled"))
    approvers: {roles: [supervisor]}
    reason: Insurance covers health and weather. Is that the customer's reason?

  # Booking
  - id: book-passengers
    tools: [book_reservation]
    deny: size(args.passengers) > 5
    reason: A reservation has at most five passengers.
  - id: book-payment-mix
    tools: [book_reservation]
    deny: >-
      size(args.payment_methods.filter(p, p.payment_id.startsWith("certificate"))) > 1
      || size(args.payment_methods.filter(p, p.payment_id.startsWith("credit_card"))) > 1
      || size(args.payment_methods.filter(p, p.payment_id.startsWith("gift_card"))) > 3
    reason: Use at most one certificate, one credit card and three gift cards.
  - id: book-payment-on-file
    tools: [book_reservation]
    deny: args.payment_methods.exists(p, !(p.payment_id in customer(user.id).payment_methods))
    reason: Each payment method must be in the customer's profile.
  - id: book-available
    tools: [book_reservation]
    deny: args.flights.exists(f, flight(f.flight_number, f.date).status != "available")
    reason: Only a flight that is available can be booked.
  - id: book-bag-fees
    tools: [book_reservation]
    deny: >-
      args.nonfree_baggages != max(0, args.total_baggages - size(args.passengers) * free_bags(user.id, args.cabin))
    reason: Charge for exactly the bags above the free allowance.

  # Changing
  - id: change-basic-economy
    tools: [update_reservation_flights]
    deny: >-
      [reservation(args.reservation_id)].all(r, r.cabin == "basic_economy"
        && r.flights.map(f, [f.flight_number, f.date]) != args.flights.map(f, [f.flight_number, f.date]))
    reason: Basic economy flights cannot be changed. The cabin can.
  - id: change-route
    tools: [update_reservation_flights]
    deny: >-
      [reservation(args.reservation_id)].all(r, [args.flights.map(f, flight(f.flight_number, f.date))].all(legs,
        legs[0].origin != r.flights[0].origin
        || legs[size(legs) - 1].destination != r.flights[size(r.flights) - 1].destination
        || r.flights.exists(f, f.destination == r.destination) && !legs.exists(f, f.destination == r.destination)))
    reason: A change must keep the origin, the destination and the trip type.
  - id: change-available
    tools: [update_reservation_flights]
    deny: >-
      args.flights.exists(f, flight(f.flight_number, f.date).status != "available"
        && !reservation(args.reservation_id).flights.exists(g, g.flight_number == f.flight_number && g.date == f.date))
    reason: Only a flight that is available can be added.
  - id: change-payment
    tools: [update_reservation_flights]
    deny: args.payment_id.startsWith("certificate") || !(args.payment_id in customer(user.id).payment_methods)
    reason: Pay for a change with a gift card or a credit card from the customer's profile.
  - id: change-remove-bags
    tools: [update_reservation_baggages]
    deny: args.total_baggages < reservation(args.reservation_id).total_baggages
    reason: Bags can be added, but not removed.
  - id: change-bag-fees
    tools: [update_reservation_baggages]
    deny: >-
      [reservation(args.reservation_id)].all(r,
        args.nonfree_baggages != max(0, args.total_baggages - r.passengers * free_bags(user.id, r.cabin)))
    reason: Charge for exactly the bags above the free allowance.
  - id: change-passenger-count
    tools: [update_reservation_passengers]
    deny: size(args.passengers) != reservation(args.reservation_id).passengers
    reason: The number of passengers cannot change.

  # Certificates. The call names no reservation, so any of the customer's may be the ground.
  - id: certificate-not-eligible
    tools: [send_certificate]
    deny: >-
      customer(user.id).membership == "regular"
      && customer(user.id).reservations.all(id, reservation(id).insurance != "yes" && reservation(id).cabin != "business")
    reason: A regular member in economy with no insurance gets no certificate.
  - id: certificate-no-ground
    tools: [send_certificate]
    deny: >-
      !customer(user.id).reservations.map(id, reservation(id)).exists(r,
        (customer(user.id).membership != "regular" || r.insurance == "yes" || r.cabin == "business")
        && (r.flights.exists(f, f.status == "cancelled") && args.amount == 100 * r.passengers
          || r.flights.exists(f, f.status == "delayed") && r.changed && args.amount == 50 * r.passengers))
    reason: >-
      A certificate is $100 a passenger for a cancelled flight, or $50 a passenger for a delayed one once the
      reservation has been changed or cancelled.
  - id: certificate-on-request
    tools: [send_certificate]
    ask: true
    approvers: {roles: [supervisor]}
    reason: Did the customer complain, and ask for compensation?
