description: Check whether the refund policy allows a refund of an order, and up to what amount.
parameters:
  type: object
  properties:
    order_id: { type: string, description: The order number }
  required: [order_id]
  additionalProperties: false
http:
  method: GET
  url: https://shop.example.com/refund-policy
effect: read
