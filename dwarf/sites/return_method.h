/* How the user wants returns probed in a program or library. */
#pragma once

#include <stdbool.h>

enum return_method {
	RETURNS_AUTO,
	RETURNS_INSTRUCTIONS,
	RETURNS_KERNEL,
};

struct return_options {
	enum return_method method;
	bool is_traced; /* probe reads the hits itself, so it can follow tail calls */
	bool meets_seccomp; /* the kernel's probe would, in a process that has a filter */
};

/* As --returns spells it. */
const char *return_method_name(enum return_method method);
bool return_method_parse(const char *name, enum return_method *method);
