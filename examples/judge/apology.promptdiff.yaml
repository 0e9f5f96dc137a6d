# The judge must be calibrated first, against the model-labelled fixtures in tone.fixtures/.
# promptdiff prints the command.
agent: apology.md
runner: openai
model: gpt-6-luna
grader: {type: judge, rubric: tone.md, runner: openai, model: gpt-6-luna}
scenarios:
  - name: scratched
    prompt: My new table has a scratch right across the top.
  - name: late
    prompt: I waited in all day and nobody came.
