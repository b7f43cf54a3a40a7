#!/usr/bin/env bash
# What libnccl.so.2 exports, and how it is preloaded. $TEST_NCCL is a folder with NCCL's own include/
# and lib/, of 2.28 or later, to compare with; by default CUDA's folder, if it has one.
# shellcheck disable=SC2317,SC2329 # check calls the functions
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

ours=$BUILD_DIR/src/compat/nccl/.libs/libnccl.so.2
layout=$BUILD_DIR/tests/nccl/layout

cuda=${CUDA_HOME:-/usr/local/cuda}
if [ -z "$TEST_NCCL" ] && [ -e "$cuda/lib/libnccl.so.2" ] &&
    grep -qsE 'define NCCL_MINOR (2[89]|3[0-2])$' "$cuda/include/nccl.h"; then
    TEST_NCCL=$cuda
fi

exports() {
    nm -D --defined-only "$1" | awk '$3 ~ /^p?nccl/ { print $3 }' | sort
}

# all_are_ours < NAMES
all_are_ours() {
    sort -u >"$scratch/names" && [ -s "$scratch/names" ] &&
        ! exports "$ours" | comm -13 - "$scratch/names" | grep .
}

header_is_exported() {
    grep -oE '\bnccl[A-Za-z]+\(' "$SOURCE_DIR/src/compat/nccl/nccl.h" | tr -d '(' | sed 'p;s/^/p/' |
        all_are_ours
}

# Each export is either declared or listed as lacking.
page_lists_the_rest() {
    local name
    for name in $(exports "$ours" | grep ^nccl); do
        grep -q "\b$name(" "$SOURCE_DIR/src/compat/nccl/nccl.h" ||
            grep -q "^\.Sy $name\b" "$BUILD_DIR/man/rondo-nccl.7" || { echo "$name" && return 1; }
    done
    ! command -v mandoc >/dev/null ||
        ! mandoc -Tlint -Wwarning "$BUILD_DIR/man/rondo-nccl.7" | grep .
}

# A sanitizer's library would have to come first.
preloads() {
    ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 NCCL_DEBUG=WARN \
        "$TEST_RUN" --nccl -n 1 "$layout" >"$scratch/out" 2>"$scratch/err" &&
        grep 'refused with 5: Rondo does not provide ncclCommSuspend' "$scratch/out" &&
        grep ncclCommSuspend "$scratch/err" && ! "$TEST_RUN" -n 1 "$layout" | grep refused
}

theirs_are_exported() {
    exports "$TEST_NCCL/lib/libnccl.so.2" | all_are_ours
}

# Their header needs only two names of CUDA's.
headers_agree() {
    echo 'typedef void *cudaStream_t, *cudaEvent_t;' >"$scratch/cuda_runtime.h"
    touch "$scratch/cuda_fp16.h"
    cc -D_GNU_SOURCE -DTHEIR_HEADER -include stddef.h -I"$scratch" -I"$TEST_NCCL/include" \
        -o "$scratch/layout" "$SOURCE_DIR/tests/nccl/layout.c" -ldl &&
        "$scratch/layout" >"$scratch/theirs" && "$layout" | diff - "$scratch/theirs"
}

check "each function of the header is exported, for profilers too" header_is_exported
check "the page lists each function that Rondo lacks" page_lists_the_rest
check "rondo-run --nccl preloads the library, which refuses what it lacks" preloads
for test in "theirs_are_exported:each symbol of NCCL's own library is exported" \
    "headers_agree:values and layouts are those of NCCL's own header"; do
    if [ -n "$TEST_NCCL" ]; then
        check "${test#*:}" "${test%%:*}"
    else
        skip "${test#*:}" "TEST_NCCL names no NCCL"
    fi
done
tap_done
