#!/bin/bash
# rondo-check reports what a job uses, and names the links that were spoiled on purpose.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

export RONDO_TIMEOUT=60
cpu=RONDO_DEVICE_PLUGIN=$BUILD_DIR/plugins/.libs/rondo-cpu.so
spoiled=$BUILD_DIR/tests/tools/spoiled-check
# A busy machine makes any link slow.
untimed=(--latency 0 --bandwidth 0 --factor 0)

# reports STATUS PATTERN... -- COMMAND...: its output, with the rows joined, matches each pattern,
# or with a "!" in front does not.
reports() {
    local wanted=$1 patterns=() pattern
    for (( ; ; )); do
        shift
        [ "$1" != -- ] || break
        patterns+=("$1")
    done
    env "${@:2}" >"$scratch/out" 2>&1
    local status=$?
    cat "$scratch/out"
    [[ $status =~ ^($wanted)$ ]] || ! echo "the status is $status" || return
    sed -z 's/\n  */ /g; s/  */ /g' "$scratch/out" >"$scratch/joined"
    for pattern in "${patterns[@]}"; do
        if [[ $pattern == !* ]]; then
            ! grep -E "${pattern:1}" "$scratch/joined" || return
        else
            grep -qE -- "$pattern" "$scratch/joined" || ! echo "nothing matches $pattern" || return
        fi
    done
}

sums_up() {
    reports 1 '^Host test 21 pairs' '6 such links, all with rank 6 ' -- SPOIL=flip FROM=6 \
        "$TEST_RUN" -n 7 "$spoiled" --host "${untimed[@]}" && [ "$(grep -c ^WRONG "$scratch/out")" = 4 ]
}

check "alone, it has no launcher and tests no link" \
    reports 0 '^Launcher none' '^Nodes 1 rank on 1 node' '^UCX 1\.[0-9]+.*tcp.*devices .*lo' \
    '^Advice One rank' '^Result no link' -- "$BUILD_DIR/rondo-check" --host
check "rondo-run --check tests two ranks over shm" \
    reports 0 '^Launcher rondo-run' '^shm on;' '^Settings RONDO_TIMEOUT=60 .*UCX_NET_DEVICES=lo' \
    '^Host test 1 pair within a node: [0-9.]+ us, [0-9.e-]+ GB/s, by shm' '^Result every link' \
    '!Advice.*RONDO_TRANSPORTS' -- "$TEST_RUN" --check -- --host "${untimed[@]}"
check "with UCX alone it shows UCX's choice, and how to get shm back" \
    reports 0 '^shm off' '^Host test 3 pairs within a node: .*by ucx tcp/lo$' \
    '^Advice .*Add shm' -- \
    RONDO_TRANSPORTS=ucx UCX_TLS=tcp "$TEST_RUN" --check -n 3 -- --host "${untimed[@]}"
check "it tests a device's memory, within nodes and between them" \
    reports 0 '^Nodes 4 ranks on 2 nodes' 'peer access works' '^Streams doorbells within a node' \
    '^GPU test 2 pairs within' '^GPU test 4 pairs between' '^Advice Nodes talk over TCP' -- \
    "$cpu" RONDO_NODE_SIZE=2 UCX_TLS=tcp "$TEST_RUN" --check -n 4 -- "${untimed[@]}"
check "it says when streams cannot use cuda_ipc" \
    reports 0 'peer access is off' '^Streams the proxy' '^Advice .*Keep cuda_ipc' -- \
    "$cpu" RONDO_TRANSPORTS=shm,ucx "$TEST_RUN" --check -- "${untimed[@]}"
# shellcheck disable=SC2016 # the ranks expand it
check "it shows which rank's settings differ, and ranks that outnumber their processors" \
    reports 0 'rank 1: [^:]*RONDO_DIRECT_COPY=0' '^Advice rank 1: .*Unset RONDO_DIRECT_COPY' \
    oversubscribed -- taskset -c "$(taskset -pc $$ | grep -oE '[0-9]+$')" "$TEST_RUN" -n 2 \
    sh -c 'RONDO_DIRECT_COPY=$((1 - PMIX_RANK)) exec "$@"' - "$BUILD_DIR/rondo-check" --host \
    "${untimed[@]}"
check "it names a link that changes data, on the host and on a device" \
    reports 1 '^WRONG rank 1 .* and rank 2 .*: 65536 bytes came back changed' '!^WRONG rank 0' \
    '^Result 2 links failed' -- "$cpu" SPOIL=flip FROM=2 TO=1 "$TEST_RUN" -n 3 "$spoiled" \
    "${untimed[@]}"
check "it names a link that is slower than its limit" \
    reports 1 '^SLOW rank 0 .* and rank 1 .* us \(limit 1000\)' -- SPOIL=slow FROM=1 \
    "$TEST_RUN" -n 2 "$spoiled" --host
check "a rank's many bad links are summed up" sums_up
# The launcher may see either rank end first.
check "it names a rank that dies" \
    reports '1|137' '^rondo-check: .*rank 0 \(.*has died' -- SPOIL=kill FROM=0 \
    "$TEST_RUN" -n 2 "$spoiled" --host
for words in '--latency -1' '--factor 1' '--bandwidth fast' --latency --colour extra; do
    # shellcheck disable=SC2086 # there may be two
    check "it refuses $words" reports 2 "^rondo-check: .*${words%% *}" -- \
        "$BUILD_DIR/rondo-check" $words
done
tap_done
