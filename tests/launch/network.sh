# A private network of two nodes. Nothing outside sees it, and it ends with the script.
#
#     here 10.1.0.1 -- switch -- 10.1.0.2 far
#
# The far node has three more addresses: one that leads nowhere, one that this node has too, as a
# container bridge's is, and one on an interface that is down.
# shellcheck shell=bash

# shellcheck disable=SC2034
far_node=/run/netns/far

# Says why there cannot be such a network, if so.
network_obstacle() {
    if [ "$(id -u)" != 0 ]; then
        echo "network namespaces need root"
    elif ! command -v ip >/dev/null; then
        echo "iproute2 is not installed"
    elif ! unshare --net --mount bash -c "$(declare -f network_make); network_make" 2>/dev/null; then
        echo "this machine allows no network namespaces with veth and a bridge"
    fi
}

network_make() (
    set -e
    mount -t tmpfs tmpfs /run
    ip netns add far
    ip -batch - <<'END'
link set lo up
link add switch type bridge
link add far type veth peer name wire netns far
link set far master switch up
address add 10.1.0.1/16 dev switch
address add 10.2.0.1/24 dev lo
link set switch up
END
    ip -netns far -batch - <<'END'
link set lo up
link add island type veth peer name shore
link add unused type veth peer name unplugged
address add 10.1.9.9/32 dev island
address add 10.2.0.1/24 dev shore
address add 10.3.0.1/24 dev unused
address add 10.1.0.2/16 dev wire
link set island up
link set shore up
link set wire up
END
    # The kernel takes up to a second to see a carrier.
    for _ in $(seq 100); do
        [ "$({ ip link; ip -netns far link; } | grep -c 'state UP')" = 5 ] && exit
        sleep 0.1
    done
    exit 1
)

# in_network COMMAND...: runs it on the near node.
in_network() {
    unshare --net --mount bash -c "$(declare -f network_make); network_make && exec \"\$@\"" - "$@"
}
