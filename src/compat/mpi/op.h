/* Operators, and how Rondo is told to apply one to a datatype. */
#ifndef RONDO_COMPAT_MPI_OP_H
#define RONDO_COMPAT_MPI_OP_H

#include "compat/mpi/datatype.h"

void ops_predefine(void);
int ops_start(void);
void ops_stop(void);

struct reducer {
    rondo_type type;
    rondo_op op;
    size_t per_item;  /* Rondo's elements in one of the datatype's items */
    size_t alignment; /* that Rondo wants of them */
};

/* What it needs lasts as long as the request, whose hooks it may take. */
int reducer_prepare(struct request *call, struct op *op, struct datatype *type,
                    struct reducer *reducer);

#endif
