# Tests of the NCCL front end.
