# RONDO_CHECK_CUDA finds the CUDA toolkit and the architectures to build kernels for.
# The library's kernels use CUDA_GENCODE. Examples, tests and benchmarks use CUDA_PROGRAM_GENCODE,
# which builds faster, and link CUDART_LIBS. One example also links CUBLAS_LIBS.
AC_DEFUN([RONDO_CHECK_CUDA], [
AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA toolkit's folder (default: search for it)])],
    [], [with_cuda=search])
AC_ARG_WITH([cuda-arch],
    [AS_HELP_STRING([--with-cuda-arch=LIST],
        [build kernels for these alone, as in 80,90 or oldest,newest (default: 80 to 120, as nvcc knows them)])])
AC_ARG_VAR([NVCC], [the CUDA compiler, unless --with-cuda names a folder])
AC_ARG_VAR([NVCCFLAGS], [more flags for nvcc])

cuda_missing= CUDA_CPPFLAGS= CUDA_GENCODE= CUDA_PROGRAM_GENCODE= CUDART_LIBS= CUBLAS_LIBS=
AS_CASE([$with_cuda],
    [no], [cuda_missing="turned off"],
    [yes|search], [AC_PATH_PROG([NVCC], [nvcc], [],
        [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin:/opt/cuda/bin])],
    [NVCC=$with_cuda/bin/nvcc
     AS_IF([test ! -x "$NVCC"], [cuda_missing="there is no $NVCC"])])
AS_IF([test -z "$cuda_missing" && test -z "$NVCC"], [cuda_missing="nvcc was not found"])

# 12.1 brought kernel arguments past 4 KiB, in which a kernel gets its plan.
AS_IF([test -z "$cuda_missing"], [
    cuda_version=$("$NVCC" --version | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p')
    AS_IF([test -z "$cuda_version"], [cuda_missing="$NVCC does not tell its release"],
        [AS_VERSION_COMPARE(["$cuda_version"], [12.1],
            [cuda_missing="$NVCC is release $cuda_version, and Rondo needs 12.1"])])
])

AS_IF([test -z "$cuda_missing"], [
    AC_MSG_CHECKING([whether nvcc works, and for its cuda.h])
    echo '#include <cuda.h>' >conftest.cu
    cuda_header=$("$NVCC" $NVCCFLAGS -M conftest.cu 2>&AS_MESSAGE_LOG_FD |
        tr ' ' '\n' | grep '/cuda\.h$' | head -n 1)
    rm -f conftest.cu
    AC_MSG_RESULT([${cuda_header:-no}])
    AS_CASE([$cuda_header],
        [""], [cuda_missing="$NVCC cannot compile; see config.log"],
        [/usr/include/cuda.h], [],
        [CUDA_CPPFLAGS="-isystem $(cd "$(dirname "$cuda_header")" && pwd)"])
])

AS_IF([test -z "$cuda_missing"], [
    cuda_known=$("$NVCC" --list-gpu-arch | sed 's/compute_//' | sort -n | tr '\n' ' ')
    cuda_default= cuda_archs=
    for arch in 80 86 89 90 100 110 120; do
        AS_CASE([" $cuda_known"],
            [*" $arch "*], [cuda_default="${cuda_default:+$cuda_default }$arch"])
    done
    for arch in $(echo "${with_cuda_arch:-$cuda_default}" |
                  sed "s/sm_//g; s/oldest/${cuda_default%% *}/; s/newest/${cuda_default##* }/" |
                  tr ', ' '\n\n' | sort -n | uniq); do
        AS_CASE([" $cuda_known"],
            [*" $arch "*], [cuda_archs="$cuda_archs $arch"],
            [AC_MSG_ERROR([nvcc does not know architecture $arch; it knows $cuda_known])])
    done
    AS_IF([test -z "$cuda_archs"],
        [AC_MSG_ERROR([--with-cuda-arch names no architecture; nvcc knows $cuda_known])])
    for arch in $cuda_archs; do
        CUDA_GENCODE="$CUDA_GENCODE -gencode=arch=compute_$arch,code=sm_$arch"
    done
    # The driver compiles this PTX for GPUs that are newer than the list.
    CUDA_GENCODE="$CUDA_GENCODE -gencode=arch=compute_${cuda_archs##* },code=compute_${cuda_archs##* }"
    set -- $cuda_archs
    CUDA_PROGRAM_GENCODE="-arch=sm_$[]1"
    cuda_folders=$("$NVCC" -dryrun -c none.cu 2>&1 | sed -n 's/^#\$ LIBRARIES=//p' | tr -d '"')
    for flag in $cuda_folders; do
        AS_CASE([$flag], [*/stubs], [], [CUDART_LIBS="$CUDART_LIBS $flag"])
    done
    RONDO_CHECK_CUBLAS([$CUDART_LIBS])
    CUDART_LIBS="$CUDART_LIBS -lcudart_static -lstdc++ -ldl -lrt"
    AC_DEFINE([HAVE_CUDA], [1], [Define to 1 to build with CUDA.])
    cuda_summary="$cuda_version, kernels for$cuda_archs and PTX"
], [
    AS_CASE([$with_cuda], [no|search], [], [AC_MSG_ERROR([--with-cuda: $cuda_missing])])
    AS_IF([test "$with_cuda" = search && test -n "$with_cuda_arch"],
        [AC_MSG_WARN([--with-cuda-arch has no effect: $cuda_missing])])
    cuda_summary="no ($cuda_missing)"
])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_GENCODE])
AC_SUBST([CUDA_PROGRAM_GENCODE])
AC_SUBST([CUDART_LIBS])
AC_SUBST([CUBLAS_LIBS])
AM_CONDITIONAL([HAVE_CUBLAS], [test -n "$CUBLAS_LIBS"])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$cuda_missing"])
])

# RONDO_CHECK_CUBLAS(-L FLAGS) sets CUBLAS_LIBS if cuBLAS's header and shared library are there.
AC_DEFUN([RONDO_CHECK_CUBLAS], [
AC_MSG_CHECKING([for cuBLAS])
cublas_found=no
cublas_flags="$1 $(echo " $1" | sed 's/ -L/ -Wl,-rpath,/g') -lcublas"
cublas_saved_libs=$LIBS
LIBS="$cublas_flags $LIBS"
echo '#include <cublas_v2.h>' >conftest.cu
AS_IF(["$NVCC" $NVCCFLAGS -M conftest.cu >/dev/null 2>&AS_MESSAGE_LOG_FD],
    [AC_LINK_IFELSE([AC_LANG_CALL([], [cublasGemmEx])],
        [cublas_found=yes CUBLAS_LIBS=$cublas_flags])])
rm -f conftest.cu
LIBS=$cublas_saved_libs
AC_MSG_RESULT([$cublas_found])
])
