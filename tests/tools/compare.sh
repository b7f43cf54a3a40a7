#!/usr/bin/env bash
# bench/compare on one operation: its arithmetic and its limits, on stand-ins that print known times.
# shellcheck source=tests/tools/comparing.sh
. "$SOURCE_DIR/tests/tools/comparing.sh"

# stand_in NAME SCRIPT
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$scratch/$1" && chmod +x "$scratch/$1"
}

compare() {
    "$SOURCE_DIR/bench/compare" gpu --programs "$scratch" --ranks 2 --sizes 8 "$@" >"$scratch/table"
}

has_line() {
    tr -s ' ' <"$scratch/table" | sed 's/^ //' | grep -x -- "$1" || ! cat "$scratch/table"
}

# shellcheck disable=SC2016 # the stand-ins expand their own variables
takes_the_best_peer() {
    stand_in rondo-bench 'echo heading; echo 8 2; echo 1024 5'
    stand_in nccl_times 'echo 8 $((NCCL_MAX_CTAS / 8)); echo 1024 $((124 - NCCL_MAX_CTAS))'
    stand_in copy_floor 'echo 8 1; echo 1024 4'
    compare --rounds 1 --sizes 8,1K && has_line '2 8 2.00 8.00 6.00 6.00 3.00 1.00 0.50' &&
        has_line '2 1024 5.00 60.00 76.00 60.00 12.00 4.00 0.80' && has_line 'Geometric.*: 6.00'
}

# shellcheck disable=SC2016
takes_the_median() {
    printf '%s\n' 100 9 20 >"$scratch/rondo-bench.times"
    stand_in rondo-bench 'echo 8 $(head -n 1 "$0.times"); sed -i 1d "$0.times"'
    stand_in nccl_times 'echo 8 40'
    stand_in copy_floor 'echo 8 10'
    compare --rounds 3 && has_line '2 8 20.00 40.00 40.00 40.00 2.00 10.00 0.50'
}

# fails_with SCRIPT LINE: as rondo-bench.
fails_with() {
    stand_in rondo-bench "$1"
    stand_in nccl_times 'echo 8 40'
    stand_in copy_floor 'echo 8 10'
    ! compare --rounds 1 && has_line "$2"
}

# with_a_peer_that_hangs SIZES [OPTION]...: it prints a result for 8 bytes alone.
with_a_peer_that_hangs() {
    stand_in rondo-bench 'echo 8 2'
    stand_in nccl_times 'echo 8 40'
    stand_in copy_floor 'echo 8 10; exec sleep 600'
    compare --rounds 1 --grace 1 --sizes "$@"
}

ends_a_finished_peer() {
    with_a_peer_that_hangs 8 && has_line '2 8 2.00 40.00 40.00 40.00 20.00 10.00 5.00'
}

keeps_what_a_hung_peer_gave() {
    ! with_a_peer_that_hangs 8,1K --timeout 2 2>"$scratch/err" &&
        grep 'floor.*ran out of time before its last result' "$scratch/err" &&
        has_line '2 8 2.00 40.00 40.00 40.00 20.00 10.00 5.00' && has_line '2 1024\( -\)*'
}

# shellcheck disable=SC2016
gives_all_a_graph() {
    stand_in rondo-bench 'case " $* " in *" --graph "*) echo 8 2 ;; esac'
    stand_in nccl_times '[ "$4" = --graph ] && echo 8 40'
    stand_in copy_floor '[ "$4" = --graph ] && echo 8 1'
    compare --rounds 1 --graph && has_line '2 8 2.00 40.00 40.00 40.00 20.00 1.00 0.50' &&
        has_line '.*as a graph.*' && ! compare --rounds 1
}

# refuses TEXT OPTION...
refuses() {
    compare "${@:2}" 2>"$scratch/err"
    [ $? = 2 ] && grep -F -- "$1" "$scratch/err"
}

check "each cell is compared with its own best peer" takes_the_best_peer
check "a cell is the median of the rounds" takes_the_median
check "a wrong result gives no time, and fails the comparison" \
    fails_with 'echo 8 2 WRONG' '2 8 - 40.00 40.00 40.00 - 10.00 -'
check "so does a program that prints nothing" fails_with true '2 8 - 40.00 40.00 40.00 - 10.00 -'
check "a failure after the last result fails the comparison, but the time stands" \
    fails_with 'echo 8 2; exit 1' '2 8 2.00 .*'
check "a peer that hangs after its last result is ended, and its times count" ends_a_finished_peer
check "a peer that hangs before its last result loses only the rest" keeps_what_a_hung_peer_gave
check "--graph reaches every program, and only when given" gives_all_a_graph
check "it refuses an operation that the peers lack" refuses "do not time 'barrier'" --operation barrier
check "it refuses a size that a peer cannot take" refuses "'6' is not a size" --sizes 6
check "it refuses a folder without the programs" refuses "has no rondo-bench" --programs /
tap_done
