/* Makes sure that no descendant outlives the job, whatever group or session it has moved to. */
#ifndef RONDO_TOOLS_RUN_ORPHANS_H
#define RONDO_TOOLS_RUN_ORPHANS_H

#include <stdbool.h>

/* From now on, a descendant whose parent ends becomes a child of this process. */
bool orphans_adopt(void);
bool orphans_any_child(void);

/* Signals each child, and says how many there were. */
int orphans_signal(int number);

/* Kills and reaps children until there are none. */
void orphans_kill(void);

#endif
