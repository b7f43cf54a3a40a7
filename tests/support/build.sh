# What a script must know of the build that it runs in, and of the machine's Open MPI.
# shellcheck shell=bash

is_sanitized() {
    [[ $(nm -D "$BUILD_DIR/.libs/librondo.so") =~ __(asan|ubsan|tsan)_ ]]
}

has_open_mpi() {
    [[ $(mpirun --version 2>/dev/null) = *'Open MPI'* ]]
}

has_open_mpi_compiler() {
    has_open_mpi && command -v mpicc >/dev/null
}

# Lets it run as root, and keeps it off the network.
keep_open_mpi_local() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_btl=^tcp,openib,uct,ofi OMPI_MCA_pml=ob1 OMPI_MCA_oob_tcp_if_include=lo
}
