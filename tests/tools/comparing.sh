# What the tests of bench/compare need. They test little of the build, so once is enough.
# shellcheck shell=bash
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

skip_all() {
    echo "1..0 # SKIP $1"
    exit
}

! grep -qs '^CFLAGS = .*-fsanitize' "$BUILD_DIR/Makefile" || skip_all "the plain build runs these"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    skip_all "there is no Python 3.11"

# Loading matplotlib would take most of the time, so it is hidden from all but the plot's test.
mkdir "$scratch/no-plot"
echo 'raise ImportError(name="matplotlib")' >"$scratch/no-plot/matplotlib.py"

without_plot() {
    PYTHONPATH=$scratch/no-plot "$SOURCE_DIR/bench/compare" "$@"
}
