/* Appends to a string within its buffer. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_append(char *text, size_t bytes, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, bytes - used, format, arguments);
    va_end(arguments);
}

void text_append_item(char *text, size_t bytes, const char *separator, const char *item)
{
    text_append(text, bytes, "%s%s", *text ? separator : "", item);
}
