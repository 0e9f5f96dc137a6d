agent: language.md
runner: openai
model: gpt-6-luna
runs: 3
scenarios:
  - dataset: cases.csv
    prompt: "{{message}}"
    grader: {type: text, equals: "{{code}}", ignoreCase: true}
