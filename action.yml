name: mcp-check
description: Check an MCP server. Findings become annotations and a job summary. For Linux runners.

inputs:
  args:
    description: >-
      The arguments, such as `--strict -- python server.py`. Quotes group words; nothing is expanded.
      Without any, mcp-check.toml names the server.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock harness reference-server -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "key=mcp-check-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-${digest%% *}" >>"$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcp-check
        key: ${{ steps.source.outputs.key }}

    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From the action's folder, so that the project's own Rust settings do not apply.
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path . --root "$RUNNER_TEMP/mcp-check"

    # Saved here, because a cache that waits for the end of the job is lost when the check fails.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcp-check
        key: ${{ steps.source.outputs.key }}

    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: |
        echo "$RUNNER_TEMP/mcp-check/bin" >>"$GITHUB_PATH"
        xargs --no-run-if-empty printf '%s\0' <<<"$ARGS" >"$RUNNER_TEMP/mcp-check-args"
        mapfile -d '' args <"$RUNNER_TEMP/mcp-check-args"
        PATH=$RUNNER_TEMP/mcp-check/bin:$PATH mcp-check "${args[@]}"
