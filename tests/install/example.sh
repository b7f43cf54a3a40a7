#!/bin/bash
# example.sh PREFIX: the README's example builds against the Rondo that is installed there, in each
# way that docs/install.md gives, and runs. It takes nothing from a build tree.
# shellcheck disable=SC2317,SC2329 # check calls the functions
set -o pipefail
prefix=${1:?give the prefix of an installation}
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/support/tap.sh
. "$here/../support/tap.sh"

unset LD_LIBRARY_PATH MAKEFLAGS
export UCX_NET_DEVICES=lo PKG_CONFIG_PATH=$prefix/lib/pkgconfig
cd "$scratch" || exit
# shellcheck disable=SC2016 # these are Markdown's backquotes
awk '$0 == "```" && inside { exit } inside; $0 == "```c" { inside = 1 }' "$here/../../README.md" |
    tee example.c >example.cpp

# runs PROGRAM: on the installed library, and not on one that lies elsewhere.
runs() {
    local library
    library=$(ldd "$1" | awk '/librondo/ { print $3 }') &&
        [[ $(realpath "$library") = "$(realpath "$prefix")"/lib/* ]] &&
        timeout 120 "$prefix/bin/rondo-run" -n 4 "$1" >output &&
        printf 'rank %d sent %d\n' 0 0 1 1 2 4 3 9 | diff - output
}

# builds_by_pkg_config COMPILER SOURCE
builds_by_pkg_config() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs rondo) &&
        "$1" -Wall -Wextra -o example "$2" "${flags[@]}" && runs ./example
}

builds_by_cmake() {
    cp "$here/CMakeLists.txt" . && cmake -B build -DCMAKE_PREFIX_PATH="$prefix" &&
        cmake --build build && [ "$(<build/launcher)" -ef "$prefix/bin/rondo-run" ]
}

check "the example builds as C through pkg-config, and runs" builds_by_pkg_config cc example.c
check "it does as C++" builds_by_pkg_config c++ example.cpp
check "CMake finds the library and the launcher, and builds the example" builds_by_cmake
check "its C program runs" runs build/example_c
check "its C++ program runs" runs build/example_cpp
tap_done
