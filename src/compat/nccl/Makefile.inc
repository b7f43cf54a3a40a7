# NCCL's interface, on the public API.
