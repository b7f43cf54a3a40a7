#!/bin/bash
# Ranks on two nodes join by id. The maker is on the far one, most of whose addresses lead nowhere.
# shellcheck source=tests/launch/network.sh
. "$SOURCE_DIR/tests/launch/network.sh"

if [ "$1" != inside ]; then
    obstacle=$(network_obstacle)
    [ -n "$obstacle" ] && echo "1..0 # SKIP $obstacle" && exit
    in_network bash "$0" inside
    exit
fi

# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"
joiner=$BUILD_DIR/tests/comms/joiner
export RONDO_TIMEOUT=30

# run_ranks FAR_SETTING NEAR_SETTING: the even ranks are on the far node.
run_ranks() {
    local id=$scratch/id
    rm -f "$id"
    for rank in 0 2; do
        nsenter --net="$far_node" env UCX_NET_DEVICES=wire "$1" "$joiner" "$id" $rank 4 &
        env UCX_NET_DEVICES=switch "$2" "$joiner" "$id" $((rank + 1)) 4 &
    done 2>&1 | tee "$scratch/output"
}

joins() {
    run_ranks "$@"
    [ "$(grep -c '^2 on this node$' "$scratch/output")" = 4 ]
}

cannot_reach_maker() {
    run_ranks RONDO_INTERFACE=lo RONDO_INTERFACE=
    [ "$(grep -c 'made its id.*cannot be reached' "$scratch/output")" = 2 ]
}

check "ranks find an address that leads to the maker" joins RONDO_INTERFACE= RONDO_INTERFACE=
check "ranks join over the interfaces that are named" joins RONDO_INTERFACE=wire RONDO_INTERFACE=switch
RONDO_TIMEOUT=2 check "no other interface than the named one is tried" cannot_reach_maker
tap_done
