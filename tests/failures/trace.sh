#!/usr/bin/env bash
# RONDO_TRACE writes one timeline for the job, which perl's JSON parser must accept.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

export RONDO_TIMEOUT=60 RONDO_TRACE="$scratch/a \"trace\".json"

# Prints each event's kind, name, rank and call.
events() {
    # shellcheck disable=SC2016 # perl reads this
    perl -MJSON::PP -0777 -ne 'for (@{decode_json $_}) {
        $_->{ph} eq "X" && $_->{ts} > 0 && $_->{dur} >= 0 && $_->{pid} && $_->{tid} or die;
        print "$_->{cat} $_->{name} $_->{args}{rank} $_->{args}{call}\n" }' <"$RONDO_TRACE"
}

has_each_rank() {
    echo "what an earlier run left" >"$RONDO_TRACE"
    "$TEST_RUN" -n 3 "$BUILD_DIR/examples/all_gather" || return
    printf 'now all_gather %d all_gather(1 x int32)\n' 0 1 2 | diff - <(events | sort)
}

has_messages_and_waits() {
    "$TEST_RUN" -n 2 "$BUILD_DIR/examples/halo" >/dev/null && events >"$scratch/events" &&
        grep -q '^persistent send 0 ' "$scratch/events" && grep -q '^wait recv ' "$scratch/events"
}

refuses_bad_path() {
    ! RONDO_TRACE=$scratch/missing/trace "$BUILD_DIR/examples/all_gather" 2>"$scratch/error" &&
        grep 'RONDO_TRACE.*No such file' "$scratch/error"
}

check "the trace has each rank's calls, and none from an earlier run" has_each_rank
check "it has messages and waits" has_messages_and_waits
check "a file that cannot be written is an error that says why" refuses_bad_path
tap_done
