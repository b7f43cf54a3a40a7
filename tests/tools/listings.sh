#!/bin/bash
# Every C and CUDA listing in the README, the docs and the man pages compiles.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

# made VARIABLE: its value in the Makefile.
made() {
    sed -n "s/^$1 = //p" "$BUILD_DIR/Makefile"
}

read -ra cc <<<"$(made CC) $(made CPPFLAGS)"
cc+=(-std=gnu11 -fsyntax-only -Wall -Werror -Wno-unused-variable)
includes=(-I "$SOURCE_DIR/src/include" -I "$BUILD_DIR/src/compat/mpi/include")
context=(-include "$SOURCE_DIR/tests/tools/listings.h")
nvcc=$(made NVCC)
read -ra cuda_flags <<<"$(made CUDA_CPPFLAGS)"

# cut_out FOLDER FILE...: prints the name of the file for each listing.
cut_out() {
    mkdir -p "$1" && awk -v folder="$1" -f "$SOURCE_DIR/tests/tools/listings.awk" "${@:2}"
}

# The page of rondo_print_calls shows a session at the shell.
finds_every_page() {
    printf '%s\n' "$SOURCE_DIR"/README.md "$SOURCE_DIR"/man/*.[37] | grep -v rondo_print_calls |
        grep -vxFf "$scratch/found"
    [ "${PIPESTATUS[2]}" = 1 ]
}

# compile_fragments FOLDER
compile_fragments() {
    "${cc[@]}" "${includes[@]}" "${context[@]}" "$1/fragments.c"
}

compile_for_cuda() {
    local source
    "${cc[@]}" "${includes[@]}" "${cuda_flags[@]}" -DWITH_CUDA "${context[@]}" "$scratch"/*cuda.c &&
        for source in "$scratch"/*kernels.cu; do
            "$nvcc" -ptx "${includes[@]}" -DWITH_CUDA "${context[@]}" -o "$source.ptx" "$source" ||
                return
        done
}

catches_a_stale_call() {
    sed 's/"timeout", "30"/"timeout"/' "$SOURCE_DIR/man/rondo_comm_set.3" >"$scratch/stale.3"
    cut_out "$scratch/stale" "$scratch/stale.3" &&
        ! compile_fragments "$scratch/stale" 2>"$scratch/log" &&
        grep 'stale\.3:[0-9]*:.*too few arguments' "$scratch/log"
}

cut_out "$scratch" "$SOURCE_DIR"/{README.md,docs/*.md,man/*.[37]} >"$scratch/found"
check "the README and each page of the library have a listing" finds_every_page
check "the whole programs compile" "${cc[@]}" "${includes[@]}" "$scratch"/program-*-fragments.c
check "the fragments compile" compile_fragments "$scratch"
if [ ${#cuda_flags[@]} -gt 0 ]; then
    check "the listings that use CUDA compile" compile_for_cuda
else
    skip "the listings that use CUDA compile" "built without CUDA"
fi
check "a call that lacks an argument is caught, with its page" catches_a_stale_call
tap_done
