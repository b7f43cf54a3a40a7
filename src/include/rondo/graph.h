#ifndef RONDO_GRAPH_H
#define RONDO_GRAPH_H
#endif
