#ifndef RONDO_TENSOR_H
#define RONDO_TENSOR_H
#endif
