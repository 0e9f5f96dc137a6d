skills: [changelog]
delivery: install
tools: Skill
runner: claude-p
model: haiku
runs: 3
scenarios:
  - name: fires
    prompt: We fixed the login crash and added dark mode. Write the release notes.
    grader: {type: skill, used: [changelog]}
  - name: stays-quiet
    prompt: What does git rebase do?
    grader: {type: skill, notUsed: [changelog]}
