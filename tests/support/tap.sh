# Reports a script's tests in the Test Anything Protocol. It also makes $scratch, a folder that is
# removed at exit.
# shellcheck shell=bash

tap_tests=0
tap_failures=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# check NAME COMMAND...: the test passes if the command does. Its output is shown if not.
check() {
    local name=$1
    shift
    tap_tests=$((tap_tests + 1))
    if ("$@") >"$scratch/tap-output" 2>&1; then
        echo "ok $tap_tests - $name"
    else
        tap_failures=$((tap_failures + 1))
        sed 's/^/# /' "$scratch/tap-output"
        echo "not ok $tap_tests - $name"
    fi
}

# skip NAME REASON
skip() {
    tap_tests=$((tap_tests + 1))
    echo "ok $tap_tests - $1 # SKIP $2"
}

# skip_all REASON: ends a script before its first test.
skip_all() {
    echo "1..0 # SKIP $1"
    exit 0
}

tap_done() {
    echo "1..$tap_tests"
    [ "$tap_failures" = 0 ]
}
