# What a script sources to run on the head of a cluster of $nodes nodes, or to skip where there can
# be none. Its argument, if any, picks the tests whose names hold it.
# shellcheck shell=bash disable=SC2154
here=$SOURCE_DIR/tests/cluster

obstacle() {
    local program
    [ "$(id -u)" = 0 ] || { echo "a cluster of namespaces needs root" && return; }
    for program in slurmctld slurmd srun munged ip; do
        PATH=$PATH:/usr/sbin:/sbin command -v $program >/dev/null ||
            { echo "$program is not installed" && return; }
    done
    unshare --net --pid --fork --mount-proc ip link add type veth 2>/dev/null ||
        echo "this machine allows no namespaces with veth"
}

if [ -z "$CLUSTER_DIR" ]; then
    reason=$(obstacle)
    [ -n "$reason" ] && echo "1..0 # SKIP $reason" && exit
    script=$here/${0##*/}
    cd "$BUILD_DIR" &&
        exec "$here/slurm-cluster" -N "$nodes" -s "$SOURCE_DIR" -- bash "$script" "$@" </dev/null
fi

# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"
# shellcheck source=tests/support/build.sh
. "$SOURCE_DIR/tests/support/build.sh"
export TEST_RUN=$here/launch
unset UCX_NET_DEVICES
filter=$1 out=$scratch/out

try() {
    [[ $1 != *$filter* ]] || check "$@"
}

# passes PROGRAM TEXT...: the jobs whose names hold the texts, of which there must be some.
passes() {
    local status=0
    "$BUILD_DIR/tests/$1" "${@:2}" >"$out" 2>&1 || status=$?
    cat "$out"
    [ $status = 0 ] && grep -q '^ok' "$out" || return
    [ -n "$COMPLAINTS_ARE_FINE" ] || ! grep -E 'UCX +(ERROR|WARN)|rondo warn' "$out"
}

# with NAME=VALUE... COMMAND...
with() {
    while [[ $1 = *=* ]]; do
        export "${1?}"
        shift
    done
    "$@"
}
