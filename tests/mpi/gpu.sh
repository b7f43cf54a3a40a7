#!/bin/bash
# MPI's messages, datatypes and collectives with their buffers on a GPU.
# shellcheck source=tests/mpi/jobs.sh
. "$SOURCE_DIR/tests/mpi/jobs.sh"

# Processes that share a GPU take turns at each copy.
export TEST_CASES=${TEST_CASES:-40}

status=0
[ ! -x "$BUILD_DIR/tests/mpi/gpu" ] || TEST_MPI_ONLY=MPI_BOTTOM "$BUILD_DIR/tests/mpi/gpu" >&2 ||
    status=$?
if [ ! -x "$BUILD_DIR/tests/mpi/gpu" ]; then
    skip "MPI takes GPU buffers" "this build has no CUDA support"
elif [ $status = 77 ]; then
    skip "MPI takes GPU buffers" "there is no GPU"
else
    check "MPI takes device memory on 3 ranks" on_rondo device 3 gpu device
    report device
    check "it takes managed memory" on_rondo managed 2 gpu managed
fi
tap_done
