#ifndef RONDO_CONVERT_H
#define RONDO_CONVERT_H
#endif
