# Save as .github/workflows/recheck.yml. It fails when production has got worse with no edit.
name: recheck prompts
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  recheck:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/promptdiff
        with:
          mode: recheck
          arguments: --max-total-usd 5
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
