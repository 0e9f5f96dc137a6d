agent: triage.md
runner: openai
model: gpt-6-luna
scenarios:
  - name: refund
    prompt: I was charged twice.
    grader: {type: json, assert: ['queue == "billing"']}
  - name: locked-out
    prompt: The reset link never arrives.
    grader: {type: json, assert: ['queue == "account"']}
  - name: praise
    prompt: Just wanted to say thanks!
    grader: {type: json, assert: ['queue == "general"']}
