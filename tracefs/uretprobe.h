/* Asks the running kernel about the system call that ends its return probes on x86-64. */
#pragma once

#include <stdbool.h>

/* Whether seccomp filters see that call. Also true if there is no telling, or no such call. */
bool uretprobe_is_filtered(void);
