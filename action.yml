name: accel-lint
description: Find what ties a PyTorch project to NVIDIA, and annotate the pull request.
branding:
  icon: cpu
  color: green

inputs:
  args:
    description: Paths and further options, split and quoted as in a shell. Nothing is expanded.
    default: ""
  baseline:
    description: Leave out the findings that this file lists.
    default: ""
  changed-since:
    description: Report only lines changed since the merge base with this revision. Check out with `fetch-depth` 0.
    default: ""
  output-format:
    description: One of github, sarif, html, json, gitlab, full and concise.
    default: github
  output-file:
    description: Write the findings here instead of to the log.
    default: ""
  working-directory:
    description: Where to run.
    default: .

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install accel-lint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/accel-lint"
        [ -d "$RUNNER_TEMP/accel-lint/bin" ] && scripts=bin || scripts=Scripts
        "$RUNNER_TEMP/accel-lint/$scripts/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so a branch name is never run as shell code.
    - name: Run accel-lint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        CHANGED_SINCE: ${{ inputs.changed-since }}
        OUTPUT_FORMAT: ${{ inputs.output-format }}
        OUTPUT_FILE: ${{ inputs.output-file }}
      run: |
        [ -d "$RUNNER_TEMP/accel-lint/bin" ] && scripts=bin || scripts=Scripts
        "$RUNNER_TEMP/accel-lint/$scripts/python" -I -c '
        import os, shlex, sys
        from accel_lint.frontends.cli import main
        try:
            arguments = shlex.split(os.environ["ARGS"])
        except ValueError as error:
            print(f"::error title=accel-lint::cannot split the input args: {error}")
            sys.exit(2)
        main([*sys.argv[1:], *arguments])
        ' --no-cache \
          ${OUTPUT_FORMAT:+"--output-format=$OUTPUT_FORMAT"} \
          ${OUTPUT_FILE:+"--output-file=$OUTPUT_FILE"} \
          ${BASELINE:+"--baseline=$BASELINE"} \
          ${CHANGED_SINCE:+"--changed-since=$CHANGED_SINCE"}
