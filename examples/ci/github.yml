# Save as .github/workflows/prompts.yml.
name: prompts
on:
  pull_request:
  # Two passing pull requests can merge into a prompt that nobody tested.
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  promptdiff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # A copy of promptdiff in your repository. OWNER/REPO@REF of a fork works as well.
      - uses: ./.github/actions/promptdiff
        with:
          mode: ${{ github.event_name == 'push' && 'evaluate' || 'verify' }}
        env:
          OPENAI_API_KEY: ${{ github.event_name == 'push' && secrets.OPENAI_API_KEY || '' }}
