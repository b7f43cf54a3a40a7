AC_PREREQ([2.69])
AC_INIT([Rondo], [0.1.0], [], [rondo])
AC_CONFIG_SRCDIR([src/include/rondo.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_AWK
LT_INIT([disable-static])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
PKG_CHECK_MODULES([UCX], [ucx >= 1.12], [],
    [AC_MSG_ERROR([UCX 1.12 or later is missing; Debian and Ubuntu call it libucx-dev])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.4], [],
    [AC_MSG_ERROR([hwloc 2.4 or later is missing; Debian and Ubuntu call it libhwloc-dev])])
PKG_CHECK_MODULES([PMIX], [pmix >= 4], [],
    [AC_MSG_ERROR([PMIx 4 or later is missing; Debian and Ubuntu call it libpmix-dev])])
AC_CHECK_TYPE([DLDevice], [],
    [AC_MSG_ERROR([DLPack 0.6 or later is missing; Debian and Ubuntu call it libdlpack-dev])],
    [[#include <dlpack/dlpack.h>
      enum { since_0_6 = kDLCUDAManaged };]])
RONDO_CHECK_CUDA

AC_CONFIG_FILES([Makefile rondo.pc])
AC_OUTPUT

AC_MSG_NOTICE([Rondo $PACKAGE_VERSION will be built with
  UCX    $($PKG_CONFIG --modversion ucx)
  hwloc  $($PKG_CONFIG --modversion hwloc)
  PMIx   $($PKG_CONFIG --modversion pmix)
  CUDA   $cuda_summary
  prefix $prefix])
