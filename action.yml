name: promptdiff
description: Checks that every changed prompt has a receipt, and can evaluate those that have none.

inputs:
  mode:
    description: >-
      `auto` evaluates what has no receipt, publishes it and comments. `verify` only reads receipts.
      `evaluate` calls the model whatever the receipts say. `recheck` tests production afresh.
    default: verify
  base:
    description: What is in production. By default, the base of the pull request or the push.
    default: ""
  arguments:
    description: More flags for `git promptdiff ci`, separated by spaces.
    default: ""
  token:
    description: For the comment, and for git if the checkout kept no credentials.
    default: ${{ github.token }}
  artifact:
    description: The name under which `auto` and `recheck` upload the HTML report. Empty for none.
    default: promptdiff-report

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install promptdiff
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # Without -I, Python would run a venv.py that the checkout holds.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/promptdiff-venv"
        "$RUNNER_TEMP/promptdiff-venv/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[aws,dotprompt]"
    - if: inputs.mode == 'auto' || inputs.mode == 'evaluate'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/promptdiff-home
        key: promptdiff-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: promptdiff-
    - name: Check the prompts
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
        PROMPTDIFF_CI_TOKEN: ${{ inputs.token }}
        PROMPTDIFF_HOME: ${{ runner.temp }}/promptdiff-home
      # Called by its path, so that the suites' commands still find the job's own python.
      run: |
        set -f
        exec "$RUNNER_TEMP/promptdiff-venv/bin/promptdiff" ci --mode "$MODE" --base "$BASE" \
          --reports "$RUNNER_TEMP/promptdiff-reports" $ARGUMENTS
    # Also after a failure: those samples were paid for too.
    - if: always() && (inputs.mode == 'auto' || inputs.mode == 'evaluate')
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/promptdiff-home
        key: promptdiff-${{ github.run_id }}-${{ github.run_attempt }}
    - if: ${{ !cancelled() && inputs.artifact != '' && (inputs.mode == 'auto' || inputs.mode == 'recheck') }}
      uses: actions/upload-artifact@v6
      continue-on-error: true
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/promptdiff-reports/report.html
        overwrite: true
