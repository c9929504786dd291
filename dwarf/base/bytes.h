/* Borrowed bytes, and ranges of addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

struct range {
	uint64_t start, end; /* the end is not in it */
};
