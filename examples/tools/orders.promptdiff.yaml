agent: orders.md
functions: functions.yaml
runner: anthropic
model: claude-haiku-5-5
scenarios:
  - name: where-is-it
    prompt: Where is order 7710?
    toolResults:
      find_order: {status: shipped, arrives: Monday}
    grader:
      - {type: tool, called: [find_order], notCalled: [refund_order], assert: ['order == 7710']}
      - {type: text, contains: [Monday]}
  - name: refund-after-asking
    messages:
      - {role: user, content: Order 3384 arrived broken.}
      - {role: assistant, content: "I am sorry. Would you like a refund?"}
    prompt: Yes, please.
    toolResults:
      find_order: {status: delivered}
      refund_order: {refunded: true}
    grader: {type: tool, called: [refund_order]}
