/* Attaching takes a file for each thread and CPU, and before Linux 5.11 BPF takes locked memory. */
#pragma once

/* As far as this process may. */
void limits_raise(void);
/* For a forked child, which must start with the user's own. */
void limits_restore(void);
