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

# The launcher's status is the dead rank's. The total is (0 + ... + 9) * (0 + ... + 999).
survives() {
    ! "$TEST_RUN" -n 4 --keep-going "$examples/survive" >"$scratch/out" &&
        grep -E 'rank 1 \(.*\) has died' "$scratch/out" &&
        grep -x "3 ranks finished, with a total of $((45 * 499500))" "$scratch/out"
}

overlaps() {
    "$TEST_RUN" -n 3 "$examples/overlap" >"$scratch/out" || return
    printf 'rank %d: 1048576 of 1048576 sums are right\n' 0 1 2 | diff - <(sort "$scratch/out")
}

# multiplies COMMAND...: it prints three times for each scheme, eagerly and as a graph.
multiplies() {
    "$@" | tee "$scratch/out"
    [ "${PIPESTATUS[0]}" = 0 ] && grep -q "^Every result equals" "$scratch/out" &&
        [ "$(grep -cE ' (eager|graph)( +[0-9]+\.[0-9]+){3}$' "$scratch/out")" = 4 ]
}

finds_no_gpu() {
    "$examples/overlap" >"$scratch/out" 2>&1
    [ $? = 77 ]
}

# check_on_a_gpu EXAMPLE BEHAVIOUR COMMAND...
check_on_a_gpu() {
    if [ ! -x "$examples/$1" ]; then
        skip "$1 $2" "built without CUDA or cuBLAS"
    elif $no_gpu; then
        skip "$1 $2" "no GPU"
    else
        check "$1 $2" "${@:3}"
    fi
}

check "all_gather runs alone" gathers_squares 1
check "all_gather prints the squares of 4 ranks" gathers_squares 4 "$TEST_RUN" -n 4
check "halo finds the plate's steady state" finds_the_steady_state
check "halo gives the same answer on 3 ranks" agrees_with_one_rank 3
check "halo gives the same answer on 4 ranks" agrees_with_one_rank 4
check "survive loses a rank, and gets the right total" survives

no_gpu=false
finds_no_gpu && no_gpu=true
gemm=$examples/distributed_gemm
check_on_a_gpu overlap "gets the right sums on 3 ranks" overlaps
check_on_a_gpu distributed_gemm "is right on 2 threads" multiplies "$gemm" --threads 2
check_on_a_gpu distributed_gemm "is right on 2 processes" multiplies "$TEST_RUN" -n 2 "$gemm"
tap_done
