#!/bin/bash
# examples/with_mpi.c, under Open MPI.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"
# shellcheck source=tests/support/build.sh
. "$SOURCE_DIR/tests/support/build.sh"

keep_open_mpi_local
export RONDO_INTERFACE=lo RONDO_TIMEOUT=60
libraries=$BUILD_DIR/.libs

builds() {
    mpicc -Wall -Wextra -Werror -I"$SOURCE_DIR/src/include" -o "$scratch/with_mpi" \
        "$SOURCE_DIR/examples/with_mpi.c" -L"$libraries" -Wl,-rpath,"$libraries" -lrondo
}

# agrees RANKS TRANSPORTS
agrees() {
    local output
    output=$(RONDO_TRANSPORTS=$2 mpirun --oversubscribe -n "$1" "$scratch/with_mpi") &&
        grep -x "$1 ranks: Rondo and MPI agree" <<<"$output"
}

if ! has_open_mpi_compiler; then
    skip "Rondo runs beside MPI" "Open MPI is not installed"
elif is_sanitized; then
    skip "Rondo runs beside MPI" "it needs a build without sanitizers"
else
    check "the example builds with mpicc" builds
    check "Rondo's sums are MPI's" agrees 5 all
    check "Rondo's sums are MPI's over UCX" agrees 3 ucx
fi
tap_done
