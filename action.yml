name: Verify with Belay
description: Installs Belay, and verifies the bundles that a pull request adds or changes

inputs:
  base:
    description: The commit whose policy counts, and since which bundles are verified
    default: ${{ github.event.pull_request.base.sha }}
  require:
    description: The indicators that must hold, as for `belay verify --require`. By default the checks are run again
    default: ""

runs:
  using: composite
  steps:
    - name: Install Belay
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: '"$GITHUB_ACTION_PATH/packaging/install_for_action.sh"'
    - name: Verify
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        REQUIRE: ${{ inputs.require }}
      run: belay verify --since "${BASE:?give the input base, or run this on a pull request}" ${REQUIRE:+--require "$REQUIRE"}
