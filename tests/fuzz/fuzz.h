/* Each target defines libFuzzer's entry point. replay.c calls it too, without libFuzzer. */
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* In an allocation of its exact size, so that the sanitizer sees a read past its end. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	g_autofree char *padded = g_strndup((const char *)data, size);

	return g_strdup(padded ?: "");
}
