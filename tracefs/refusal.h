/* This layer's errors: what failed, on what, and why. Further lines say what to do next. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define REFUSAL (refusal_quark())

enum refusal_code {
	REFUSAL_OTHER,
	REFUSAL_PLACE, /* the kernel allows no probe at this address; others may work */
	REFUSAL_BUSY,
	REFUSAL_GONE, /* the event no longer exists */
};

GQuark refusal_quark(void);

/* These evaluate to false, so that a function can end with `return refuse(...)`. */
#define refuse_as(code, error, ...) (g_set_error(error, REFUSAL, code, __VA_ARGS__), (bool)false)
#define refuse(error, ...) refuse_as(REFUSAL_OTHER, error, __VA_ARGS__)
