#ifndef RONDO_MEMORY_H
#define RONDO_MEMORY_H
#endif
