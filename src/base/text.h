/* Builds a sentence piece by piece. */
#ifndef RONDO_BASE_TEXT_H
#define RONDO_BASE_TEXT_H

#include "base/util.h"

/* Adds to the string in a buffer of that many bytes, and cuts off what does not fit. */
void text_append(char *text, size_t bytes, const char *format, ...) PRINTF_LIKE(3);

/* Likewise for an item of a list. The separator goes before every item but the first. */
void text_append_item(char *text, size_t bytes, const char *separator, const char *item);

#endif
