/* Where the running kernel keeps the members of its structs that BPF programs read. */
#pragma once

#include "probe/bpf/record.h"

struct task_offsets offsets_in_task(const struct machine *kernel);
/*
 * Finds the `member` of `outer`, which must itself be a struct or a union. It takes Linux 5.17, and
 * spares probe the reading of the kernel's BTF, which would double the time to the first hit.
 */
bool offsets_of_struct(const char *outer, const char *member, unsigned *start, unsigned *size);
