#!/bin/bash
# Stands for the GPU tests in a build that cannot compile them, so that the log shows the gap.
set -u
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

skip "the GPU tests" "this build has no CUDA"
tap_done
