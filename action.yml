name: promptdiff
description: Checks that every changed prompt has a receipt, or evaluates it again.

inputs:
  mode:
    description: "`verify` reads receipts and needs no key. `evaluate` calls the model."
    default: verify
  base:
    description: What is in production. By default, the base of the pull request or the push.
    default: ""
  arguments:
    description: More flags for promptdiff, separated by spaces.
    default: ""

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
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/promptdiff-venv"
        "$RUNNER_TEMP/promptdiff-venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - if: inputs.mode == 'evaluate'
      uses: actions/cache/restore@v4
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
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        BEFORE_PUSH: ${{ github.ref_name == github.event.repository.default_branch && github.event.before || '' }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        PROMPTDIFF_HOME: ${{ runner.temp }}/promptdiff-home
      run: PATH="$RUNNER_TEMP/promptdiff-venv/bin:$PATH" bash "$GITHUB_ACTION_PATH/scripts/action"
    # Also after a failure: those samples were paid for too.
    - if: always() && inputs.mode == 'evaluate'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/promptdiff-home
        key: promptdiff-${{ github.run_id }}-${{ github.run_attempt }}
