# MPI's interface, on the public API.
