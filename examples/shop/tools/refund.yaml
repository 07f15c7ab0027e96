description: Refund an order. An order can be refunded once.
parameters:
  type: object
  properties:
    order_id: { type: string, description: The order number }
    amount: { type: number, description: In dollars }
  required: [order_id, amount]
  additionalProperties: false
http:
  url: https://shop.example.com/refunds
# Money moves, so a call that got no answer waits for a person. The backend honours Idempotency-Key, which makes
# `retry` a safe decision for them; `effect: idempotent` would let Reins retry by itself.
effect: write
checks:
  - rule: args.amount > 0
    message: The amount must be above zero. Use the max_amount that check_policy gave, or less.
  - rule: args.amount <= 1000
    message: No order is worth more than 1,000 dollars. Give the amount in dollars, not cents.
approval: args.amount > 100
