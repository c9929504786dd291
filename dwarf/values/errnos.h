/* The names of error numbers, as this machine has them. */
#pragma once

#include <stdbool.h>

/* The kernel's error pointers, and mmap's MAP_FAILED, lie in the last page. */
#define ERRNOS_MAX 4095

/* NULL if it has none. `in_kernel` adds those that never reach a program. */
const char *errnos_name(int number, bool in_kernel);
/* 0 if that is no such name. */
int errnos_number(const char *name);
