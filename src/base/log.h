/* Lines on standard error, for what a status cannot say. */
#ifndef RONDO_BASE_LOG_H
#define RONDO_BASE_LOG_H

#include "base/util.h"

#include <stdbool.h>

enum log_level { LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG, LOG_LEVELS };

extern const char *const log_level_names[LOG_LEVELS];

void log_set_level(enum log_level level);
bool log_wants(enum log_level level);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#endif
