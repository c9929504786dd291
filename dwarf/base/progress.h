/* This layer never prints: slow work announces itself here, and the command decides what to show.
 */
#pragma once

/* `activity` is NULL when the work has ended. `fraction` is negative when it is not known. */
typedef void (*progress_listener)(const char *activity, double fraction);

void progress_listen(progress_listener listener);
void progress_update(const char *activity, double fraction);
void progress_end(void);
