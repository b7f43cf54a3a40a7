#!/bin/bash
# rondo_init joins a job under each launcher, and reads its settings from the environment.
set -u
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"
# shellcheck source=tests/support/build.sh
. "$SOURCE_DIR/tests/support/build.sh"

hello=$BUILD_DIR/tests/api/hello
launcher=$TEST_RUN

# greets N LAUNCHER...: each of N ranks speaks once.
greets() {
    local size=$1 rank
    shift
    timeout 120 "$@" "$hello" >"$scratch/out" || return
    for ((rank = 0; rank < size; rank++)); do
        echo "rank $rank of $size"
    done | diff - <(sort "$scratch/out")
}

# says STATUS NAME=VALUE WORD...: with that variable, it exits so and complains with every word.
says() {
    local wanted=$1 variable=$2 status=0 word
    shift 2
    timeout 120 env "$variable" "$hello" 2>"$scratch/errors" || status=$?
    cat "$scratch/errors"
    [ "$status" = "$wanted" ] || return
    for word; do
        grep -qw -- "$word" "$scratch/errors" || return
    done
}

check "a program without a launcher is alone" greets 1
check "ranks join under rondo-run" greets 3 "$launcher" -n 3

name="ranks join under Open MPI's mpirun"
if has_open_mpi; then
    keep_open_mpi_local
    check "$name" greets 3 mpirun --oversubscribe -n 3
else
    skip "$name" "Open MPI is not installed"
fi

check "a rank of a job without PMIx does not run as if alone" \
    says 1 PMI_SIZE=2 RONDO_ERROR_LAUNCH
check "a bad algorithm is refused with the good ones" \
    says 1 RONDO_ALGORITHM=spiral RONDO_ERROR_ARGUMENT spiral ring tree direct bruck
check "a bad transport is refused with the good ones" \
    says 1 RONDO_TRANSPORTS=shm,pigeon RONDO_ERROR_ARGUMENT ucx shm cuda_ipc
check "an unknown variable gets a warning with the nearest name" \
    says 0 RONDO_TIMEUOT=5 RONDO_TIMEUOT RONDO_TIMEOUT
tap_done
