/* Catches what UCX prints of itself, which for some things is the only way to ask it. */
#ifndef RONDO_TRANSPORTS_UCX_PRINTOUT_H
#define RONDO_TRANSPORTS_UCX_PRINTOUT_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct printout {
    FILE *stream;
    char *text;
    size_t bytes;
};

/* False if there is no memory. */
static inline bool printout_open(struct printout *printout)
{
    *printout = (struct printout){0};
    printout->stream = open_memstream(&printout->text, &printout->bytes);
    return printout->stream != NULL;
}

/* Gives the text for the caller to free, or NULL if there was no memory for all of it. */
static inline char *printout_close(struct printout *printout)
{
    if (fclose(printout->stream) == 0)
        return printout->text;
    free(printout->text);
    return NULL;
}

#endif
