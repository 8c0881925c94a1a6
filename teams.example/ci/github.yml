# Save as .github/workflows/review.yml. It expects pancode's source as a submodule at tools/pancode,
# pr-review.yaml in .pancode/teams/, and a secret named ANTHROPIC_API_KEY.
name: Review
on: pull_request
permissions:
  actions: read # the upload needs this in a private repository
  contents: read
  security-events: write
jobs:
  review:
    # A pull request from a fork is given no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the diff needs the base branch
          submodules: true
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - id: review
        uses: ./tools/pancode
        with:
          team: pr-review
          inputs: base=${{ github.event.pull_request.base.sha }}
          budget: 3
          sarif: review.sarif
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: ${{ !cancelled() && hashFiles('review.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: review.sarif
      - if: ${{ !cancelled() }}
        # An output may hold an agent's text, so it reaches a script only through `env`.
        env:
          STATUS: ${{ steps.review.outputs.status }}
          COST: ${{ steps.review.outputs.cost }}
        run: echo "The review ended as $STATUS and cost $COST USD."
