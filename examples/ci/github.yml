# Save as .github/workflows/prompts.yml.
name: prompts
on:
  pull_request:
  merge_group:
  # Without a merge queue, two passing pull requests can merge into a prompt that nobody tested.
  push:
    branches: [main]
    tags: ["*"]
permissions:
  contents: write # to publish receipts
  pull-requests: write # to comment
# A newer run of a pull request replaces the older one. Each push to main keeps its own.
concurrency:
  group: prompts-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true
jobs:
  promptdiff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # A copy of promptdiff in your repository. OWNER/REPO@REF of a fork works as well.
      - uses: ./.github/actions/promptdiff
        with:
          mode: auto
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
