# Tests of the MPI front end.
