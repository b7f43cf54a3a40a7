/* The plug-in that RONDO_DEVICE_PLUGIN names. It is loaded at the first of these calls, and stays.
 */
#ifndef RONDO_DEVICE_PLUGIN_H
#define RONDO_DEVICE_PLUGIN_H

#include <rondo/device.h>

bool plugin_is_named(void);

/* NULL if none is named, or if it could not be loaded. */
const rondo_device_table *plugin_table(void);

/* For one that is named. It gives the reason why it could not be loaded each time. */
rondo_status plugin_start(const rondo_device_table **table, int *devices);

#endif
