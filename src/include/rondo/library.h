/* The library as a whole: its version and its log. */
#ifndef RONDO_LIBRARY_H
#define RONDO_LIBRARY_H

#ifdef __cplusplus
extern "C" {
#endif

/* These headers' version. */
#define RONDO_VERSION_MAJOR 0
#define RONDO_VERSION_MINOR 1
#define RONDO_VERSION_PATCH 0

/* The library's, as "0.1.0", and in each of the numbers that is not NULL. */
const char *rondo_version(int *major, int *minor, int *patch);

typedef enum { RONDO_LOG_ERROR, RONDO_LOG_WARN, RONDO_LOG_INFO, RONDO_LOG_DEBUG } rondo_log_level;

/* It gets each line that the log setting lets through, from any thread, and must not call Rondo. */
typedef void rondo_log_function(rondo_log_level level, const char *line, void *context);

/* NULL sends the lines to standard error again. */
void rondo_set_log(rondo_log_function *function, void *context);

#ifdef __cplusplus
}
#endif

#endif
