# Does orders.md get a small model to pull the order number out of a support ticket?
name: orders
agent: orders.md
runner: local
model: HuggingFaceTB/SmolLM2-360M-Instruct
requestParams: {temperature: 0, max_tokens: 16}
runs: 6

gate:
  # On a CPU a longer prompt is measurably slower, so this metric would block the better one.
  p95_latency_ms: false

scenarios:
  - name: charged-twice
    prompt: I was charged twice for order 7710.
    grader: {type: json, assert: ['order == 7710']}
  - name: lost-parcel
    prompt: Where is my parcel? The order number is 90562.
    grader: {type: json, assert: ['order == 90562']}
  - name: wrong-size
    prompt: 'Please cancel #3384, I picked the wrong size.'
    grader: {type: json, assert: ['order == 3384']}
  - name: late
    prompt: My order 61027 is two weeks late.
    grader: {type: json, assert: ['order == 61027']}
