/* Runs the BPF programs that probe emits, on a hit that is made up. Its pointers are the host's. */
#pragma once

#include "probe/bpf/assembler.h"
#include "tests/support/fake_hit.h"

struct interpreter {
	const struct fake_hit *hit;
	void *const *maps; /* the one value of each, by its descriptor */
	GByteArray *output; /* gets what is written to a ring buffer */
};

/* Fails the test at an instruction or a helper that it does not know. */
void interpreter_run(const struct interpreter *interpreter, const struct assembler *code);
