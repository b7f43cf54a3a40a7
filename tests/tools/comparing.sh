# What the tests of bench/compare need. They test little of the build, so once is enough.
# shellcheck shell=bash
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"
# shellcheck source=tests/support/build.sh
. "$SOURCE_DIR/tests/support/build.sh"

! is_sanitized || skip_all "the plain build runs these"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    skip_all "there is no Python 3.11"

# Loading matplotlib would take most of the time, so it is hidden from all but the plot's test.
mkdir "$scratch/no-plot"
echo 'raise ImportError(name="matplotlib")' >"$scratch/no-plot/matplotlib.py"

without_plot() {
    PYTHONPATH=$scratch/no-plot "$SOURCE_DIR/bench/compare" "$@"
}
