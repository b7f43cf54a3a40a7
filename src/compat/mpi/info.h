/* Info objects: lists of keys with values, in the order that they were first set. */
#ifndef RONDO_COMPAT_MPI_INFO_H
#define RONDO_COMPAT_MPI_INFO_H

#include "compat/mpi/object.h"

void infos_predefine(void);

/* The value, until the key is set again. NULL if there is none, or `info` is NULL. */
const char *info_find(struct info *info, const char *key);

int info_set_number(struct info *info, const char *key, long number);

/* Sets the keys of MPI_INFO_ENV. */
int info_describe_process(struct info *info);

#endif
