/* Points as other tools write them. */
#pragma once

/* The words for probe that mean what `text` does to bpftrace, bcc or in a kernel oops. Or NULL. */
char *pasted_translation(const char *text);
