#!/usr/bin/env bash
# PyTorch runs on the preloaded library. It needs a GPU, and a python3 whose torch has NCCL.
# shellcheck disable=SC2317,SC2329 # check calls the functions
if ! python3 -c 'import torch, sys; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
    echo "1..0 # SKIP there is no PyTorch with a GPU" && exit
fi
# shellcheck source=tests/support/tap.sh
. "$SOURCE_DIR/tests/support/tap.sh"

export RONDO_LOG=info RONDO_TIMEOUT=60 GLOO_SOCKET_IFNAME=lo TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC=250

# start RANKS SCRIPT ARGUMENT...: torchrun would end the survivors before they could report.
start() {
    local port
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    # shellcheck disable=SC2016 # each rank expands it
    MASTER_ADDR=127.0.0.1 MASTER_PORT=$port WORLD_SIZE=$1 timeout 120 \
        "$TEST_RUN" --nccl --keep-going -n "$1" sh -c 'RANK=$PMIX_RANK exec python3 "$@"' - \
        "$SOURCE_DIR/$2" "${@:3}" 2>&1 | tee "$scratch/log"
    return "${PIPESTATUS[0]}"
}

carries() {
    start "$@" && grep -q 'rondo info: all_reduce of' "$scratch/log"
}

# with NAME=VALUE COMMAND...
with() {
    export "${1?}" && "${@:2}"
}

# reports CASE PATTERN: Rondo logs nothing, and the job ends by itself before any deadline.
reports() {
    local status=0
    RONDO_LOG=error RONDO_TIMEOUT=0 start 2 tests/nccl/pytorch.py nccl "$1" || status=$?
    [ $status != 0 ] && [ $status != 124 ] && grep -qi 'NCCL error' "$scratch/log" &&
        grep -v '^rondo' "$scratch/log" | grep -qE "$2"
}

results=(tests/nccl/pytorch.py nccl results)
check "each collective is right on 2 ranks" carries 2 "${results[@]}"
check "so it is on 4, with expandable segments" \
    with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True carries 4 "${results[@]}"
check "and with communicators that do not block" \
    with TORCH_NCCL_USE_COMM_NONBLOCKING=1 carries 2 "${results[@]}"
check "DDP and FSDP follow a single process" carries 2 examples/train.py nccl
check "a size that differs is in PyTorch's report" reports mismatch 'rank 1.* called all_reduce\(1001'
check "so is a rank that is killed" reports death 'rank 1 .* has died'
check "even where that leaves a group open" reports death-in-batch 'rank 1 .* has died'
tap_done
