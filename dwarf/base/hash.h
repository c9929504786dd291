/* A fast 64-bit hash. Indexes store it, so a change here needs a new CACHE_FORMAT. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

static inline uint64_t hash_text(const char *text, size_t length)
{
	uint64_t hash = hash_mix(1, length), word = 0;

	if (length < sizeof(word)) {
		for (size_t i = 0; i < length; i++)
			word = word << 8 | (uint8_t)text[i];
		return hash_mix(hash, word);
	}
	for (size_t i = 0; i + sizeof(word) < length; i += sizeof(word)) {
		memcpy(&word, text + i, sizeof(word));
		hash = hash_mix(hash, word);
	}
	/* The last word overlaps the one before it. */
	memcpy(&word, text + length - sizeof(word), sizeof(word));
	return hash_mix(hash, word);
}
