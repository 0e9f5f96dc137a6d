- id: promptdiff
  name: promptdiff
  description: Evaluates each staged prompt edit against HEAD, and blocks a regression.
  entry: promptdiff hook pre-commit
  language: python
  stages: [pre-commit, pre-merge-commit]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"
- id: promptdiff-verify
  name: promptdiff verify
  description: Refuses a push that would ship a prompt with no receipt.
  entry: promptdiff hook pre-push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"
