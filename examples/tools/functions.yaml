- name: find_order
  description: Returns an order's status.
  parameters: &order
    type: object
    properties: {order: {type: integer}}
    required: [order]
- name: refund_order
  description: Refunds an order in full.
  parameters: *order
