# Comments on each pull request with what it would move, and fails it on a loss. See docs/review.md.
# Save it in .github/workflows/, and set these in the repository:
#   the variable PLACEMENT_PACKAGE   where pip finds placement, such as git+URL@TAG
#   the secret HUB_KUBECONFIG        a kubeconfig that can only read
name: placement
"on":
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
    paths: [hub/**]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: placement-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  plan:
    runs-on: ubuntu-latest
    env:
      TREE: hub  # the folder that is applied to the hub
    steps:
    # This is the pull request merged into its base branch, so the first parent is the tree before the change.
    - uses: actions/checkout@v4
      with: {fetch-depth: 2, persist-credentials: false}
    - name: Install
      env:
        PACKAGE: ${{ vars.PLACEMENT_PACKAGE }}
      working-directory: ${{ runner.temp }}
      run: pipx install "$PACKAGE"
    - name: Plan
      env:
        HUB_KUBECONFIG: ${{ secrets.HUB_KUBECONFIG }}
        LOSSES_MEANT: ${{ contains(github.event.pull_request.labels.*.name, 'removes-workloads') }}
      shell: bash
      run: |
        export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
        (umask 077; printf '%s\n' "$HUB_KUBECONFIG" > "$KUBECONFIG")
        git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
        mkdir -p "$RUNNER_TEMP/base/$TREE" "$TREE"
        limit=(--max-removals 0)
        if [ "$LOSSES_MEANT" = true ]; then limit=(); fi
        placement plan --live --base "$RUNNER_TEMP/base/$TREE" -f "$TREE" --strict "${limit[@]}" -o markdown \
          > "$RUNNER_TEMP/plan.md"
    - name: Comment
      if: ${{ !cancelled() }}
      env:
        GH_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
      shell: bash
      run: |
        # An earlier, green comment must not stay the last word.
        [ -s "$RUNNER_TEMP/plan.md" ] || echo "### Placement plan failed: see the job's log" > "$RUNNER_TEMP/plan.md"
        cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
        gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md"
