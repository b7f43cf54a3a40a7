#!/usr/bin/env bash
# The examples run, and print what they should.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

export RONDO_TIMEOUT=60
examples=$BUILD_DIR/examples

# gathers_squares RANKS [LAUNCHER...]
gathers_squares() {
    local ranks=$1
    shift
    "$@" "$examples/all_gather" >"$scratch/out" || return
    for ((rank = 0; rank < ranks; rank++)); do
        echo "rank $rank sent $((rank * rank))"
    done | diff - "$scratch/out"
}

overlaps() {
    "$TEST_RUN" -n 3 "$examples/overlap" >"$scratch/out" || return
    printf 'rank %d: 1048576 of 1048576 sums are right\n' 0 1 2 | diff - <(sort "$scratch/out")
}

finds_no_gpu() {
    "$examples/overlap" >"$scratch/out" 2>&1
    [ $? = 77 ]
}

check "all_gather runs alone" gathers_squares 1
check "all_gather prints the squares of 4 ranks" gathers_squares 4 "$TEST_RUN" -n 4

name="overlap gets the right sums on 3 ranks"
if [ ! -x "$examples/overlap" ]; then
    skip "$name" "built without CUDA"
elif finds_no_gpu; then
    skip "$name" "no GPU"
else
    check "$name" overlaps
fi
tap_done
