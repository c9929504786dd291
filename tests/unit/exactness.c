/* What is called exact, and the reason given for each piece of evidence that is lacking. */
#include "dwarf/sites/arrivals.h"
#include "dwarf/sites/gcc_label.h"
#include "tests/support/sketch.h"

#include <string.h>

static const struct example {
	const char *name;
	enum sketch_kind kind;
	unsigned line;
	const char *reason; /* a part of it; NULL when exact */
	const char *code;
} examples[] = {
	{ "call", SKETCH_ROWS, 6, NULL,
	  "5 ;    je 1\n"
	  "6 ;    call 0x9000\n"
	  "7 ; 1: ret" },
	{ "test", SKETCH_MARKERS, 6, NULL,
	  "5 ;    call 0x9000\n"
	  "6 ;    je 1\n"
	  "7 ;    call 0x9000\n"
	  "8 ; 1: ret" },
	{ "loop_header", SKETCH_UNOPTIMISED, 4, NULL,
	  "4 ;    jmp 2\n"
	  "5 ; 1: call 0x9000\n"
	  "4 ; 2: jne 1\n"
	  "6 ;    ret" },
	{ "own_loop", SKETCH_UNOPTIMISED, 4, "has a loop",
	  "3 ;    call 0x9000\n"
	  "4 ; 1: decl (%rax)\n"
	  "  ;    jne 1\n"
	  "5 ;    ret" },
	{ "loop_after_site", SKETCH_UNOPTIMISED, 4, "has a loop",
	  "4 ;    movl $0,(%rax)\n"
	  "4 ; 1: incl (%rax)\n"
	  "  ;    jne 1\n"
	  "5 ;    ret" },
	{ "loop_in_callee", SKETCH_MARKERS, 4, NULL,
	  "4 >a1 ;    call 0x9010\n"
	  "a2    ; 1: call 0x9000\n"
	  "      ;    jne 1\n"
	  "5     ;    ret" },
	{ "crossed_twice", SKETCH_MARKERS, 4, "cross two",
	  "4 ; call 0x9000\n"
	  "5 ; call 0x9010\n"
	  "4 ; call 0x9000\n"
	  "6 ; ret" },
	{ "lost_marker", SKETCH_MARKERS, 6, "without crossing",
	  "5  ;    je 1\n"
	  "6  ;    call 0x9000\n"
	  "7  ;    ret\n"
	  "=6 ; 1: jmp 0x9000" },
	{ "loop_without_site", SKETCH_MARKERS, 4, "no site is in",
	  "4  ;    xor %ebx,%ebx\n"
	  "5  ; 1: call 0x9000\n"
	  "=4 ;    jne 1\n"
	  "6  ;    ret" },
	{ "at_label", SKETCH_MARKERS, 7, "paths join",
	  "5   ;    je 1\n"
	  "6   ;    call 0x9000\n"
	  "7 8 ; 1: ret" },
	{ "after_branch", SKETCH_MARKERS, 6, "no instruction of its own",
	  "4   ;    je 2\n"
	  "5   ;    je 0x9000\n"
	  "6 9 ; 1: ret\n"
	  "8   ; 2: call 0x9000\n"
	  "    ;    jmp 1" },
	{ "threaded", SKETCH_MARKERS, 39, "around it",
	  "38 ;    je 1\n"
	  "   ;    call 0x9000\n"
	  "39 ;    je 2\n"
	  "40 ; 1: call 0x9010\n"
	  "41 ; 2: ret" },
	{ "no_effect", SKETCH_ROWS, 6, "no call, store or branch",
	  "5 ;    je 1\n"
	  "6 ;    inc %eax\n"
	  "7 ; 1: ret" },
	{ "out_of_order", SKETCH_ROWS, 5, "after a later line",
	  "4 ; call 0x9000\n"
	  "6 ; call 0x9010\n"
	  "5 ; movl $1,(%rax)\n"
	  "7 ; ret" },
	{ "later_statement", SKETCH_MARKERS, 5, "only a later statement",
	  "4    ;    je 1\n"
	  "5:30 ;    call 0x9000\n"
	  "6    ; 1: ret" },
	{ "shared_tail", SKETCH_MARKERS, 9, "merged",
	  "4   ;    je 2\n"
	  "8:5 ;    call 0x9000\n"
	  "9:5 ; 1: call 0x9010\n"
	  "10  ;    ret\n"
	  "5:5 ; 2: call 0x9020\n"
	  "    ;    jmp 1" },
};

static void test_example(const void *data)
{
	const struct example *example = data;
	g_autoptr(sketch) code = sketch_new(example->kind, example->code);

	gcc_label_find(code->graph);

	g_autoptr(GArray) arrivals = sketch_arrivals(code, example->line);

	g_assert_cmpuint(arrivals->len, >, 0);
	for (guint i = 0; i < arrivals->len; i++) {
		const char *why = arrival_at(arrivals, i)->why_approximate;

		if (!why || !example->reason || !strstr(why, example->reason))
			g_assert_cmpstr(why, ==, example->reason);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		g_autofree char *path = g_strconcat("/exactness/", examples[i].name, NULL);

		g_test_add_data_func(path, &examples[i], test_example);
	}
	return g_test_run();
}
