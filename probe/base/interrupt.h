/* Puts off the signals that would end the command, while it has something to undo first. */
#pragma once

#include <stdbool.h>

/*
 * Catches the signals that would end the process, and ignores SIGPIPE. Calls nest. A shell starts a
 * background job with SIGINT ignored; `even_in_background` catches it all the same.
 */
void interrupt_catch(bool even_in_background);
/* After the outermost call, a signal that came and was not taken has its usual effect. */
void interrupt_release(void);
/* For a forked child: puts all back at once. */
void interrupt_reset(void);

/* The signal that came and has not been taken, or 0. */
int interrupt_pending(void);
/* The same, and forgets it. One from the terminal has reached the whole process group. */
int interrupt_take(bool *from_terminal);

/* Whether it is one that people send to end a program, and so may be handed on to another. */
bool interrupt_is_request(int number);
