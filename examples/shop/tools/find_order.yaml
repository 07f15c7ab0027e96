description: Find one of the customer's orders. Gives its item, total, status and any refund.
parameters:
  type: object
  properties:
    order_id: { type: string, description: The order number }
  required: [order_id]
  additionalProperties: false
http:
  method: GET
  # The arguments become the query: /order?order_id=A1001
  url: https://shop.example.com/order
effect: read
