#!/bin/bash
# The channel's tests again, between two nodes.
# shellcheck source=tests/launch/network.sh
. "$SOURCE_DIR/tests/launch/network.sh"

obstacle=$(network_obstacle)
if [ -n "$obstacle" ]; then
    echo "1..0 # SKIP $obstacle"
else
    in_network "$BUILD_DIR/tests/launch/channel" "$far_node"
fi
