name: Skill Referee
description: Review pull requests that edit agent skills, and publish the verdict as a check.
branding:
  icon: check-circle
  color: green

inputs:
  model:
    description: >-
      PROVIDER:NAME, or `none` for the static checks alone. Without a model or its key, skill edits are held.
      Any other REFEREE_ variable, and a provider's own variables, can be set under `env`.
  api-key:
    description: The key of the model's provider.
  base-url:
    description: The URL of the model's server, if it is not the provider's default.
  extras:
    description: The optional providers to install, separated by commas, such as `bedrock,google`.
  token:
    description: The token that reads the pull request and publishes the check.
    default: ${{ github.token }}
  app-slug:
    description: The GitHub App that `token` belongs to. State in the check runs of other Apps is ignored.
    default: github-actions
  retention-days:
    description: How long the report page and the replays are kept as artifacts.
    default: "30"

outputs:
  verdict:
    description: "`pass`, `warn` or `block`. Empty for a draft, and for an event that concerns no review."
    value: ${{ steps.referee.outputs.verdict }}
  conclusion:
    description: The conclusion of the check.
    value: ${{ steps.referee.outputs.conclusion }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
      with:
        python-version: "3.15"
        update-environment: false

    - name: Install Skill Referee
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv skill-referee-venv
        install=(skill-referee-venv/bin/pip install --quiet --disable-pip-version-check --no-compile)
        "${install[@]}" --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        # xAI's SDK needs a version below the constraints.
        if [[ $EXTRAS != *xai* ]]; then install+=(--constraint "$GITHUB_ACTION_PATH/constraints.txt"); fi
        if [[ $EXTRAS ]]; then "${install[@]}" "${GITHUB_ACTION_PATH}[$EXTRAS]"; fi

    # Only on GitHub's disposable machines: a self-hosted runner's packages and kernel settings are its owner's.
    - name: Enable the sandbox
      if: runner.os == 'Linux' && runner.environment == 'github-hosted' && inputs.model != 'none'
      shell: bash
      run: |
        check_sandbox() { bwrap --unshare-all --unshare-user --disable-userns --ro-bind / / true; }
        install_sandbox() { sudo apt-get install -qq --no-install-recommends bubblewrap >/dev/null; }
        command -v bwrap >/dev/null || install_sandbox || { sudo apt-get update -qq && install_sandbox; } || true
        # Ubuntu's AppArmor policy denies capabilities in the user namespaces of unprivileged programs.
        check_sandbox 2>/dev/null || sudo sysctl --quiet --write kernel.apparmor_restrict_unprivileged_userns=0 || true
        if ! reason=$(check_sandbox 2>&1); then
          echo "::warning title=Skill Referee::Using bashkit, which runs no Python, because bubblewrap failed: $reason"
        fi

    - name: Handle the event
      id: referee
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        APP_SLUG: ${{ inputs.app-slug }}
        GITHUB_TOKEN: ${{ inputs.token }}
        REFEREE_DATA_DIR: ${{ env.REFEREE_DATA_DIR || format('{0}/skill-referee-data', runner.temp) }}
        REFEREE_MODEL: ${{ inputs.model || env.REFEREE_MODEL }}
        REFEREE_MODEL_API_KEY: ${{ inputs.api-key || env.REFEREE_MODEL_API_KEY }}
        REFEREE_MODEL_BASE_URL: ${{ inputs.base-url || env.REFEREE_MODEL_BASE_URL }}
      run: |
        exec skill-referee-venv/bin/referee action --app-slug "$APP_SLUG" \
          --output-directory "$RUNNER_TEMP/skill-referee-output"

    # The check is already published, so a failed upload does not fail the job. Enterprise Server rejects these uploads.
    - name: Keep the replays
      if: ${{ !cancelled() && steps.referee.outputs.evidence }}
      continue-on-error: true
      uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
      with:
        name: ${{ steps.referee.outputs.evidence }}
        path: ${{ runner.temp }}/skill-referee-output/evidence.json.xz
        compression-level: 0
        overwrite: true
        retention-days: ${{ inputs.retention-days }}

    - name: Upload the report page
      if: ${{ !cancelled() && steps.referee.outputs.report }}
      continue-on-error: true
      uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
      with:
        name: skill-referee-report.html
        path: ${{ steps.referee.outputs.report }}
        archive: false
        overwrite: true
        retention-days: ${{ inputs.retention-days }}
