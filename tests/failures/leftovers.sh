#!/usr/bin/env bash
# Ranks that are killed in the middle of their calls leave nothing behind. Each job gets an empty
# /tmp and /dev/shm, and System V segments of its own, so that nothing else can be taken for theirs.
# shellcheck disable=SC2317  # check calls the functions
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

export RONDO_TIMEOUT=60
unset TMPDIR

list_files() {
    find /tmp /dev/shm -xdev
    cat /proc/sysvipc/shm
}

# The build may lie under /tmp, so it is mounted again.
kill_ranks() {
    cd "$BUILD_DIR" && mount -t tmpfs none /tmp && mount -t tmpfs none /dev/shm &&
        mkdir -p "$BUILD_DIR" && mount --no-canonicalize --bind . "$BUILD_DIR" || return
    local before line pids=() sizes
    before=$(list_files)
    sizes=$(yes 1M | head -60 | paste -sd,)
    # shellcheck disable=SC2016 # each rank expands these
    while read -r line; do
        case $line in
        pid*) pids+=("${line#pid }") ;;
        [0-9]*) [ ${#pids[@]} = 3 ] && kill -9 "${pids[@]}" && pids=() ;;
        *"killed by signal 9"*) killed=yes ;;
        esac
    done < <("$TEST_RUN" -n 3 sh -c 'echo "pid $$"; exec "$@"' - \
        "$TEST_BENCH" all_reduce --sizes "$sizes" 2>&1)
    wait $!
    [ "$killed" ] && diff <(echo "$before") <(list_files)
}
export -f list_files kill_ranks

apart=(unshare --map-root-user --mount --ipc)
for transport in shm ucx; do
    name="kill -9 of all ranks leaves nothing in /tmp or /dev/shm ($transport)"
    if "${apart[@]}" mount -t tmpfs none /tmp 2>/dev/null; then
        check "$name" env RONDO_TRANSPORTS=$transport "${apart[@]}" bash -c kill_ranks
    else
        skip "$name" "mount namespaces are not allowed"
    fi
done
tap_done
