#!/bin/bash
# The harness fails a job that goes wrong, and says why. All other tests rest on that.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

saboteur=$BUILD_DIR/tests/support/saboteur
unset TEST_ONLY

# fails JOB REASON
fails() {
    "$saboteur" "$1" >"$scratch/out"
    local status=$?
    cat "$scratch/out"
    [ $status = 1 ] && grep -qxF "not ok 1 - $1" "$scratch/out" && grep -qF -- "$2" "$scratch/out"
}

sound_jobs_pass() {
    "$saboteur" sound | tee "$scratch/out"
    [ "${PIPESTATUS[0]}" = 0 ] && [ "$(grep -c '^ok' "$scratch/out")" = 4 ]
}

check "the jobs pass when nothing is spoiled" sound_jobs_pass
check "a check that fails on one thread fails the job" \
    fails 'expects (2 bare threads)' 'rank 1: expected self->rank == 0'
check "so does one on one process" \
    fails 'expects (2 bare processes)' 'rank 1: expected self->rank == 0'
check "so does a rank that ends early with status 0" \
    fails 'vanishes (2 bare processes)' 'rank 1 did not reach the end'
TEST_TIME_LIMIT=1 check "so does a hang" fails 'hangs (1 bare thread)' 'still running after 1 s'
check "so does a crash at exit" fails 'exit (2 bare processes)' 'status 137'
check "even where another rank was meant to die" \
    fails 'exit (2 bare processes keep-going)' 'rank 0 failed after the end'
check "a message must hold whole words" fails 'words (1 bare thread)' 'lacks "com"'
check "an earlier call's message does not serve a refusal" \
    fails 'silence (1 bare thread)' 'wrote no message'
check "a call that did nothing is seen" fails 'run (2 threads undone)' 'of out, which has 100'
check "so is a changed input" fails 'run (2 threads input)' 'from byte 0 to 0 of in'
check "so is one wrong bit of the output" fails 'run (2 threads output)' 'from byte 99 to 99 of out'
check "so is a write past it" fails 'run (2 threads guard)' 'from byte 100 to 100 of out'
check "a pattern's last bit counts" fails 'pattern (1 bare thread tail)' 'wrong at their end'
check "so does its seed" fails 'pattern (1 bare thread stale)' 'wrong from byte 0'
check "so does its guard" fails 'pattern (1 bare thread guard)' 'byte 0 after a buffer'
tap_done
