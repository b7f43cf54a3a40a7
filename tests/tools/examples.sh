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

# y * x is the mean of its four neighbours, so it is the steady state inside as well as on the border.
finds_the_steady_state() {
    "$examples/halo" >"$scratch/alone" || return
    awk 'NR > 1 { for (x = 1; x <= NF; x++) right += ($x - (NR - 1) * x) ^ 2 < 1e-9 }
        END { exit right != 14 * 10 }' "$scratch/alone" || ! cat "$scratch/alone"
}

# agrees_with_one_rank RANKS
agrees_with_one_rank() {
    "$examples/halo" >"$scratch/alone" && "$TEST_RUN" -n "$1" "$examples/halo" >"$scratch/out" &&
        diff "$scratch/alone" "$scratch/out"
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
check "halo finds the plate's steady state" finds_the_steady_state
check "halo gives the same answer on 3 ranks" agrees_with_one_rank 3
check "halo gives the same answer on 4 ranks" agrees_with_one_rank 4

name="overlap gets the right sums on 3 ranks"
if [ ! -x "$examples/overlap" ]; then
    skip "$name" "built without CUDA"
elif finds_no_gpu; then
    skip "$name" "no GPU"
else
    check "$name" overlaps
fi
tap_done
