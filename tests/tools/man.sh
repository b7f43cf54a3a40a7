#!/usr/bin/env bash
# The man pages, as they are installed: everything has one, and each is complete and well formed.
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

pages=$scratch/man

# run_make TARGET...: apart from the make that runs the tests, and with the pages in $pages.
run_make() {
    MAKEFLAGS='' make -s -C "$BUILD_DIR" DESTDIR= mandir="$pages" "$@"
}

# all_hold COMMAND: it succeeds for each line of the input, of which there is at least one.
all_hold() {
    local lines=0 failures=0 words
    while read -ra words; do
        lines=$((lines + 1))
        "$1" "${words[@]}" || { echo "not so for ${words[*]}" && failures=$((failures + 1)); }
    done
    [ "$lines" -gt 0 ] && [ "$failures" = 0 ]
}

# has_page NAME SECTION
has_page() {
    awk -f "$SOURCE_DIR/man/names.awk" "$pages/man$2/$1.$2" | grep -q "^$1 "
}

is_complete() {
    grep -qx '\.Sh ERRORS' "$pages/man3/$1" && grep -qx '\.Sh EXAMPLES' "$pages/man3/$1"
}

is_installed() {
    [ -f "$pages/man${1##*.}/$1" ]
}

functions_have_pages() {
    sed -n 's/^ *\(rondo_[a-z0-9_]*\);$/\1 3/p' "$SOURCE_DIR/src/api/rondo.map" | all_hold has_page
}

programs_have_pages() {
    # shellcheck disable=SC2016 # make expands it
    run_make --eval='list-programs: ; @printf "%s 1\n" $(bin_PROGRAMS) $(bin_SCRIPTS)' list-programs |
        all_hold has_page
}

pages_are_installed() {
    (cd "$SOURCE_DIR/man" && printf '%s\n' *.[1-8]) | all_hold is_installed
}

pages_are_complete() {
    (cd "$pages/man3" && printf '%s\n' *) | all_hold is_complete
}

references_resolve() {
    cat "$pages"/man*/* | grep -oE '\bXr rondo[^ ]* [1-8]' | cut -c 4- | sort -u | all_hold has_page
}

# mandoc looks for referenced pages among the system's, so references_resolve checks ours instead.
# In one file, its two streams would break into each other's lines.
mandoc_is_content() {
    mandoc -Tlint "$SOURCE_DIR"/man/*.[1-8] "$pages/man7/rondo-nccl.7" >"$scratch/lint" 2>"$scratch/lint-errors"
    [ $? -le 1 ] && ! grep -hv -e 'referenced manual not found' -e 'mandoc\.db' "$scratch"/lint*
}

uninstalls() {
    run_make uninstall-man uninstall-man-links && ! find "$pages" ! -type d | grep .
}

check "the pages install" run_make install-man install-man-links
check "no page is left out of the installation" pages_are_installed
check "each exported function has a page under its own name" functions_have_pages
check "each program has a page" programs_have_pages
check "each function's page has errors and an example" pages_are_complete
check "each reference to one of Rondo's pages resolves" references_resolve
if command -v mandoc >/dev/null; then
    check "mandoc -Tlint has no complaint" mandoc_is_content
else
    skip "mandoc -Tlint has no complaint" "mandoc is not installed"
fi
check "uninstalling removes the pages and their links" uninstalls
tap_done
