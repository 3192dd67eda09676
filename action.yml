name: linkdet
description: Prove that a linker writes the same bytes every time, or show where, when and why not
branding:
  icon: link
  color: blue

inputs:
  linker:
    description: "The linker to test: a path, or a command of one or more words. Required unless `mode` is `publish`"
  baseline:
    description: The base branch's linker. Findings that it shows too are notices
  other-builds:
    description: Other builds of the same source, one path or command a line. Each must write the same bytes
  fixtures:
    description: Folders of cases, one a line. With neither this nor `tests`, the bundled cases run
  tests:
    description: A bash script that runs the linker's own tests. Each of their links becomes a case
  bundled:
    description: Run the bundled cases as well as `fixtures` and `tests`
    default: "false"
  only:
    description: Globs of case names, one a line
  config:
    description: The path of `linkdet.toml`
  seed:
    description: The seed of the random conditions
  relinks:
    description: Relinks of each link
  budget:
    description: Time to spend, such as `10m`
  deadline:
    description: End the run by then, with its report, such as `15m`
  jobs:
    description: Cases to run at once
  vary:
    description: Conditions to drop or add, such as `-mtime,-clock`
  shard:
    description: "`I/N`: run one of N parts of the cases. Needs `mode: run`"
  gpu:
    description: "`auto`, `require` or `off`. Empty means `require` if `gpus` is set, else `auto`"
  sanitize:
    description: compute-sanitizer tools, separated by commas
  suppressions:
    description: A suppressions file for compute-sanitizer
  diff:
    description: A unified diff whose functions should run. Empty means the event's own change
  require-reach:
    description: Fail if no link ran a changed function
    default: "false"
  quiet:
    description: Print less to the log
    default: "false"
  verbose:
    description: Print every finding in full, and every loss, to the log
    default: "false"
  out:
    description: A new or empty folder for the reports. Empty makes a temporary one
  mode:
    description: "`all`, `run` (post no check run), `publish` (only post `reports`) or `hunt` (random cases, for `budget`)"
    default: all
  reports:
    description: "For `mode: publish`: report folders, or folders of them, one a line"
  check-name:
    description: The name of the check run. A matrix adds its values to the default
    default: linkdet
  token:
    description: "A token with `checks: write`. Only the publishing step gets it"
    default: ${{ github.token }}
  artifact-name:
    description: The artifact's name. A matrix adds its values to the default. Empty uploads nothing
    default: linkdet
  matrix:
    description: The values that tell this leg of a matrix from the others, as a JSON object
    default: ${{ toJSON(matrix) }}
  container:
    description: "`false` runs on the runner itself, with its compilers and no isolation"
    default: "true"
  image:
    description: A linkdet image to run. Empty means this version's released image, or else a build
  image-repository:
    description: Where the released images are, as `REGISTRY/OWNER/NAME`. Empty means this Action's own on GitHub
  image-target:
    description: "`slim`, `cross`, `full` (with CUDA), or `auto`: the smallest that the cases need"
    default: auto
  base-image:
    description: The Debian 13 image to build on, if not Docker's official one
  mounts:
    description: Further folders to show the container, read-only, one a line
  env:
    description: "Variables for linkdet and the linker, one `NAME=value` a line. Never a secret"
  gpus:
    description: "GPUs for the container: `all`, a count, or `device=ID,ID`"
  memory:
    description: The container's memory, such as `8g`. Empty means three quarters of the machine's
  max-processes:
    description: The container's limit on processes and threads
    default: "4096"

outputs:
  verdict:
    description: "`deterministic`, `divergent`, `failed` or `error`"
    value: ${{ steps.publish.outputs.verdict || steps.run.outputs.verdict }}
  cases:
    description: The number of cases
    value: ${{ steps.publish.outputs.cases || steps.run.outputs.cases }}
  failed-cases:
    description: Cases that failed or could not be tested
    value: ${{ steps.publish.outputs.failed-cases || steps.run.outputs.failed-cases }}
  failures:
    description: Findings of level `failure`
    value: ${{ steps.publish.outputs.failures || steps.run.outputs.failures }}
  warnings:
    description: Findings of level `warning`
    value: ${{ steps.publish.outputs.warnings || steps.run.outputs.warnings }}
  notices:
    description: Findings of level `notice`
    value: ${{ steps.publish.outputs.notices || steps.run.outputs.notices }}
  report:
    description: The path of `report.json`; `junit.xml` is beside it
    value: ${{ steps.publish.outputs.report || steps.run.outputs.report }}
  check-url:
    description: The check run's page. Empty if none was posted
    value: ${{ steps.publish.outputs.check-url }}

# Composite, because a Docker action cannot ask for GPUs, choose its user or do without a token.
runs:
  using: composite
  steps:
    - name: Install linkdet
      id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-setup"
      env:
        # Read here, because after a nested action the runner may give that one's name.
        LINKDET_ACTION_REPOSITORY: ${{ github.action_repository }}
        LINKDET_LINKS_HERE: ${{ inputs.mode != 'publish' && (inputs.container != 'true' || inputs.tests != '') }}

    # If a shard's second attempt ends without a report, its first one must not count.
    - name: Withdraw the earlier attempt's report
      id: retry
      if: inputs.mode == 'run' && inputs.shard && github.run_attempt > 1
      shell: bash
      run: exec "$LINKDET_PYTHON" -I -m linkdet.github.action retry
      env:
        LINKDET_PYTHON: ${{ steps.setup.outputs.python }}
        LINKDET_INPUT_MATRIX: ${{ inputs.matrix }}
        LINKDET_INPUT_MODE: ${{ inputs.mode }}
        LINKDET_INPUT_SHARD: ${{ inputs.shard }}
        LINKDET_INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}

    - name: Upload the withdrawal
      id: withdraw
      if: steps.retry.outputs.artifact
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: ${{ steps.retry.outputs.artifact }}
        path: ${{ steps.retry.outputs.out }}
        overwrite: true

    # `exec`, because the runner sends a cancellation's signal to the step's own process.
    - name: Test the linker
      id: run
      if: inputs.mode != 'publish'
      shell: bash
      run: exec "$LINKDET_PYTHON" -I -m linkdet.github.action run
      env:
        LINKDET_PYTHON: ${{ steps.setup.outputs.python }}
        LINKDET_ACTION_REPOSITORY: ${{ steps.setup.outputs.repository }}
        LINKDET_INPUT_MATRIX: ${{ inputs.matrix }}
        LINKDET_INPUT_LINKER: ${{ inputs.linker }}
        LINKDET_INPUT_BASELINE: ${{ inputs.baseline }}
        LINKDET_INPUT_OTHER_BUILDS: ${{ inputs.other-builds }}
        LINKDET_INPUT_FIXTURES: ${{ inputs.fixtures }}
        LINKDET_INPUT_TESTS: ${{ inputs.tests }}
        LINKDET_INPUT_BUNDLED: ${{ inputs.bundled }}
        LINKDET_INPUT_ONLY: ${{ inputs.only }}
        LINKDET_INPUT_CONFIG: ${{ inputs.config }}
        LINKDET_INPUT_SEED: ${{ inputs.seed }}
        LINKDET_INPUT_RELINKS: ${{ inputs.relinks }}
        LINKDET_INPUT_BUDGET: ${{ inputs.budget }}
        LINKDET_INPUT_DEADLINE: ${{ inputs.deadline }}
        LINKDET_INPUT_JOBS: ${{ inputs.jobs }}
        LINKDET_INPUT_VARY: ${{ inputs.vary }}
        LINKDET_INPUT_SHARD: ${{ inputs.shard }}
        LINKDET_INPUT_GPU: ${{ inputs.gpu }}
        LINKDET_INPUT_SANITIZE: ${{ inputs.sanitize }}
        LINKDET_INPUT_SUPPRESSIONS: ${{ inputs.suppressions }}
        LINKDET_INPUT_DIFF: ${{ inputs.diff }}
        LINKDET_INPUT_REQUIRE_REACH: ${{ inputs.require-reach }}
        LINKDET_INPUT_QUIET: ${{ inputs.quiet }}
        LINKDET_INPUT_VERBOSE: ${{ inputs.verbose }}
        LINKDET_INPUT_OUT: ${{ inputs.out }}
        LINKDET_INPUT_MODE: ${{ inputs.mode }}
        LINKDET_INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}
        LINKDET_INPUT_CONTAINER: ${{ inputs.container }}
        LINKDET_INPUT_IMAGE: ${{ inputs.image }}
        LINKDET_INPUT_IMAGE_REPOSITORY: ${{ inputs.image-repository }}
        LINKDET_INPUT_IMAGE_TARGET: ${{ inputs.image-target }}
        LINKDET_INPUT_BASE_IMAGE: ${{ inputs.base-image }}
        LINKDET_INPUT_MOUNTS: ${{ inputs.mounts }}
        LINKDET_INPUT_ENV: ${{ inputs.env }}
        LINKDET_INPUT_GPUS: ${{ inputs.gpus }}
        LINKDET_INPUT_MEMORY: ${{ inputs.memory }}
        LINKDET_INPUT_MAX_PROCESSES: ${{ inputs.max-processes }}

    # An outage of the artifact store must not change the verdict.
    - name: Upload the report and the bundles
      id: upload
      if: ${{ !cancelled() && steps.run.outputs.artifact }}
      continue-on-error: true
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.out }}
        include-hidden-files: true
        overwrite: true

    - name: Say that the artifact is missing
      id: lost
      if: steps.upload.outcome == 'failure'
      shell: bash
      run: echo "::warning title=linkdet::The report and its bundles were not uploaded. The log says why."

    - name: Install what publishing needs
      id: setup-publish
      if: inputs.mode != 'run'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-setup" publish
      env:
        LINKDET_PYTHON: ${{ steps.setup.outputs.python }}

    - name: Publish the check run
      id: publish
      if: inputs.mode != 'run'
      shell: bash
      run: exec "$LINKDET_PYTHON" -I -m linkdet.github.action publish
      env:
        LINKDET_PYTHON: ${{ steps.setup.outputs.python }}
        LINKDET_INPUT_MATRIX: ${{ inputs.matrix }}
        LINKDET_ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        GITHUB_TOKEN: ${{ inputs.token }}
        LINKDET_INPUT_REPORTS: ${{ steps.run.outputs.out || inputs.reports }}
        LINKDET_INPUT_MODE: ${{ inputs.mode }}
        LINKDET_INPUT_OUT: ${{ inputs.out }}
        LINKDET_INPUT_CHECK_NAME: ${{ inputs.check-name }}
