# Copy to .github/workflows/ in a Calyx repository, and set CALYX_FARM below.
name: Compiler gate
on: pull_request
permissions:
  contents: read
concurrency:
  group: calyx-farm-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    env:
      # What pip should install: the farm's git URL, with a commit. Write it here in place of the
      # variable, which a pull request from a fork may not be given.
      CALYX_FARM: ${{ vars.CALYX_FARM }}
      FARM_HOME: ${{ github.workspace }}/farm-home
      # Calyx's build would otherwise replace ~/.calyx.
      CALYX_PRIMITIVES_DIR: ${{ github.workspace }}/built-primitives
    steps:
      # This is the pull request merged into its base, so its first parent is that base.
      - uses: actions/checkout@v4
        with:
          path: change
          fetch-depth: 11
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/calyx-farm-tools
          key: calyx-farm-${{ env.CALYX_FARM }}
      - name: Install the farm
        run: |
          pip install "${CALYX_FARM:?set it in this workflow}"
          farm setup --runtime native
      - name: Build the change
        working-directory: change
        run: cargo build --release
      - name: Build the base, or the last commit before it that builds
        run: |
          git -C change worktree add --detach ../base HEAD^
          cd base
          for commit in $(git rev-list --first-parent --max-count=10 HEAD); do
            git checkout --quiet --force "$commit"
            cargo build --release && exit 0
            echo "::warning::the base does not build at $commit"
          done
          exit 1
      - name: Run the gate
        run: >
          farm gate change --base base --time 20m --runtime native
          --out report --markdown report/summary.md --junit report/junit.xml
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate-report
          path: report
          if-no-files-found: ignore
