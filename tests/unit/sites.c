/* The rule for choosing sites, and each compiler's quirk, on graphs that are written by hand. */
#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/gcc_split.h"
#include "dwarf/sites/gcc_tail_merge.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/inlined.h"
#include "tests/support/sketch.h"

#define assert_line(code, line, positions)                                                         \
	g_assert_cmpstr(sketch_positions(sketch_arrivals(code, line)), ==, positions)
#define assert_entries(code, copy, positions)                                                      \
	g_assert_cmpstr(sketch_positions(inlined_arrivals((code)->graph, &(code)->copies[copy])),  \
			==, positions)

static void test_rule_loop_header(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "4 ;    xor %ebx,%ebx\n"
							    "5 ; 1: call 0x9000\n"
							    "4 ;    inc %ebx\n"
							    "4 ;    cmp %ebp,%ebx\n"
							    "  ;    jl 1\n"
							    "6 ;    ret");

	assert_line(code, 4, "0 2");
	assert_line(code, 5, "1");
	assert_line(code, 7, "");
}

static void test_rule_callee_is_no_other_line(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "8 >a2 a3 ; call 0x9000\n"
							    "8        ; call 0x9010\n"
							    "9        ; ret");

	assert_line(code, 8, "0");
	assert_line(code, 3, "0");
}

static void test_rule_jump_to_test(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_UNOPTIMISED, "4 ;    jmp 2\n"
								"5 ; 1: call 0x9000\n"
								"4 ; 2: test %eax,%eax\n"
								"  ;    jne 1\n"
								"6 ;    ret");

	assert_line(code, 4, "2");
}

static void test_gcc_tail_merge(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "18    ;    test %edi,%edi\n"
							    "      ;    je 1\n"
							    "20 21 ;    jmp 2\n"
							    "19    ; 1: call 0x9000\n"
							    "20 21 ; 2: call 0x9010\n"
							    "22    ;    ret");

	assert_line(code, 20, "2 4");
	gcc_tail_merge_find(code->graph);
	assert_line(code, 20, "4");
	assert_line(code, 21, "4");
}

/* The first call has loaded its result, and the second follows it. */
static void test_gcc_tail_merge_spares_second_call(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "10          ;    test %edi,%edi\n"
							    "            ;    jne 1\n"
							    "11 >a2 a3   ;    mov (%rsi),%edi\n"
							    "            ;    jmp 1\n"
							    "12 >b2 b3   ; 1: mov (%rdx),%eax\n"
							    "13          ;    ret");

	gcc_tail_merge_find(code->graph);
	assert_line(code, 3, "2 4");
}

static void test_gcc_label_by_order(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "10    ;    test %edi,%edi\n"
							    "      ;    je 2\n"
							    "12    ;    mov (%rsi),%eax\n"
							    "13 17 ; 1: test %eax,%eax\n"
							    "      ;    ret\n"
							    "15    ; 2: mov 4(%rsi),%eax\n"
							    "      ;    jmp 1");

	assert_line(code, 13, "3");
	gcc_label_find(code->graph);
	assert_line(code, 13, "2");
	assert_line(code, 17, "3");
}

static void test_gcc_label_by_duplicate(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "10     ;    test %edi,%edi\n"
							    "       ;    je 2\n"
							    "11     ;    call 0x9000\n"
							    "14 =14 ; 1: call 0x9020\n"
							    "15     ;    ret\n"
							    "13     ; 2: call 0x9010\n"
							    "14     ;    movl $1,(%rax)\n"
							    "       ;    jmp 1");

	gcc_label_find(code->graph);
	assert_line(code, 14, "2 6");
}

static void test_gcc_label_needs_evidence(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "10    ;    test %edi,%edi\n"
							    "      ;    je 1\n"
							    "11    ;    call 0x9000\n"
							    "12 13 ; 1: ret");

	gcc_label_find(code->graph);
	assert_line(code, 12, "3");
}

static const char *split_positions(const char *head_text, unsigned line)
{
	g_autoptr(sketch) head = sketch_new(SKETCH_MARKERS, head_text);
	g_autoptr(sketch) part = sketch_new_at(SKETCH_MARKERS, 0x2000,
					       "4 ; push %rbx\n"
					       "7 ; call 0x9000\n"
					       "8 ; ret");

	part->graph->is_part = true;

	GArray *arrivals = sketch_arrivals(head, line);
	g_autoptr(GArray) in_part = sketch_arrivals(part, line);

	g_array_append_vals(arrivals, in_part->data, in_part->len);
	gcc_split_drop_repeats(arrivals);
	return sketch_positions(arrivals);
}

static void test_gcc_split(void)
{
	const char *const always = "5 ;    test %edi,%edi\n"
				   "  ;    je 1\n"
				   "7 ;    jmp 0x2000\n"
				   "9 ; 1: ret";
	const char *const sometimes = "7 ;    test %edi,%edi\n"
				      "  ;    je 1\n"
				      "  ;    jmp 0x2000\n"
				      "9 ; 1: ret";

	g_assert_cmpstr(split_positions(always, 7), ==, "1");
	g_assert_cmpstr(split_positions(sometimes, 7), ==, "0");
	g_assert_cmpstr(split_positions(always, 4), ==, "");
}

static void test_gcc_split_copy(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "4  ; push %rbx\n"
							    "a2 ; call 0x9000\n"
							    "7  ; je 0x9010\n"
							    "b2 ; call 0x9000\n"
							    "8  ; ret");

	g_assert_false(gcc_split_continues_copy(code->graph, &code->copies[0]));
	code->graph->is_part = true;
	g_assert_true(gcc_split_continues_copy(code->graph, &code->copies[0]));
	g_assert_false(gcc_split_continues_copy(code->graph, &code->copies[1]));
}

static void test_scattered(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "9  ;    lea 0x40(%rsi),%rbx\n"
							 "8  ;    test %eax,%eax\n"
							 "   ;    je 1\n"
							 "9  ;    mov %rbx,%rdi\n"
							 "10 ;    xor %ebp,%ebp\n"
							 "9  ;    call 0x9000\n"
							 "11 ; 1: test %ecx,%ecx\n"
							 "8  ;    test %eax,%eax\n"
							 "11 ;    ret");

	assert_line(code, 9, "3");
	assert_line(code, 8, "1");
}

static void test_scattered_loop(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "4 ;    xor %ebx,%ebx\n"
							 "5 ;    lea 0x40(%rsi),%r12\n"
							 "3 ;    mov %edi,%ebp\n"
							 "5 ; 1: call 0x9000\n"
							 "4 ;    inc %ebx\n"
							 "  ;    jne 1\n"
							 "6 ;    ret");

	assert_line(code, 4, "0 4");
	assert_line(code, 5, "3");
}

static void test_scattered_unoptimised(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_UNOPTIMISED, "4 ;    mov -4(%rbp),%edi\n"
								"5 ;    mov -8(%rbp),%esi\n"
								"4 ;    call 0x9000\n"
								"7 ;    test %eax,%eax\n"
								"  ;    je 1\n"
								"8 ;    call 0x9000\n"
								"7 ; 1: ret");

	assert_line(code, 4, "0");
	assert_line(code, 7, "3 6");
}

static void test_unrolled(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "5:8 ; mov %ebx,%edi\n"
							 "4   ; inc %ebx\n"
							 "5   ; call 0x9000\n"
							 "4   ; inc %ebx\n"
							 "5   ; call 0x9000\n"
							 "4   ; inc %ebx\n"
							 "5   ; jmp 0x9000");

	assert_line(code, 5, "0 4 6");
}

static void test_inlined_by_ranges(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "8       ;    test %edi,%edi\n"
							 "        ;    je 1\n"
							 "9>a a2  ;    call 0x9000\n"
							 "10      ;    xor %ebp,%ebp\n"
							 "9>a a3  ;    call 0x9010\n"
							 "11>b b2 ;    call 0x9000\n"
							 "12      ;    ret\n"
							 "11>b b2 ; 1: jmp 0x9000");

	assert_entries(code, 0, "2");
	assert_entries(code, 1, "5 7");
	assert_line(code, 9, "2");
}

static void test_inlined_gcc_duplicates(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_MARKERS, "8 >a2 a3 ; mov (%rdi),%eax\n"
							    "9        ; call 0x9000\n"
							    "8 a2 a3  ; mov 4(%rdi),%eax\n"
							    "9        ; jmp 0x9000");

	assert_entries(code, 0, "0 2");
}

static void test_inlined_llvm_shared_piece(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "7       ;    je 1\n"
							 "8>a a2  ;    mov $1,%edi\n"
							 "        ;    jmp 2\n"
							 "10>b b2 ; 1: mov $2,%edi\n"
							 "0>c c2  ; 2: call 0x9000\n"
							 "11      ;    ret");

	assert_entries(code, 0, "1");
	assert_entries(code, 1, "3");
	assert_entries(code, 2, "");
}

static GPtrArray *ways_into_copy(const struct sketch *code)
{
	g_autoptr(GArray) arrivals = inlined_arrivals(code->graph, (struct scope *)code->copies);

	return inlined_ways_in(arrival_at(arrivals, 0));
}

static void test_inlined_loop_head(void)
{
	g_autoptr(sketch) own = sketch_new(SKETCH_MARKERS, "8      ;    mov %rdi,%rbx\n"
							   ">a2 a3 ; 1: call 0x9000\n"
							   "a4     ;    jne 1\n"
							   "9      ;    ret");
	g_autoptr(sketch) callers = sketch_new(SKETCH_MARKERS, "7        ;    mov %rdi,%rbx\n"
							       "8 >a2 a3 ; 1: call 0x9000\n"
							       "7 =a3    ;    jne 1\n"
							       "9        ;    ret");
	g_autoptr(GPtrArray) ways = ways_into_copy(own);

	g_assert_cmpuint(ways->len, ==, 1);
	g_assert_true(ways->pdata[0] == cfg_insn(own->graph->cfg, 0));
	g_assert_null(ways_into_copy(callers));
}

static void test_go_stack_check(void)
{
	g_autoptr(sketch) code = sketch_new(SKETCH_ROWS, "3 ; 1: cmp 0x10(%r14),%rsp\n"
							 "  ;    jbe 2\n"
							 "  ;    push %rbp\n"
							 "4 ;    ret\n"
							 "3 ; 2: call 0x9000\n"
							 "  ;    jmp 1");
	g_autoptr(sketch) loop = sketch_new(SKETCH_ROWS, "4 ; 1: decl (%rax)\n"
							 "  ;    jne 1\n"
							 "5 ;    ret");
	struct range regrowth = { 0 };

	g_assert_cmpuint(go_stack_check_find(loop->graph->cfg, &regrowth), ==, 0);
	g_assert_cmpuint(go_stack_check_find(code->graph->cfg, &regrowth), ==,
			 SKETCH_START + 2 * SKETCH_INSN_SIZE);
	g_assert_cmpuint(regrowth.start, ==, SKETCH_START + 4 * SKETCH_INSN_SIZE);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/sites/rule_loop_header", test_rule_loop_header);
	g_test_add_func("/sites/rule_callee_is_no_other_line", test_rule_callee_is_no_other_line);
	g_test_add_func("/sites/rule_jump_to_test", test_rule_jump_to_test);
	g_test_add_func("/sites/gcc_tail_merge", test_gcc_tail_merge);
	g_test_add_func("/sites/gcc_tail_merge_spares_second_call",
			test_gcc_tail_merge_spares_second_call);
	g_test_add_func("/sites/gcc_label_by_order", test_gcc_label_by_order);
	g_test_add_func("/sites/gcc_label_by_duplicate", test_gcc_label_by_duplicate);
	g_test_add_func("/sites/gcc_label_needs_evidence", test_gcc_label_needs_evidence);
	g_test_add_func("/sites/gcc_split", test_gcc_split);
	g_test_add_func("/sites/gcc_split_copy", test_gcc_split_copy);
	g_test_add_func("/sites/scattered", test_scattered);
	g_test_add_func("/sites/scattered_loop", test_scattered_loop);
	g_test_add_func("/sites/scattered_unoptimised", test_scattered_unoptimised);
	g_test_add_func("/sites/unrolled", test_unrolled);
	g_test_add_func("/sites/inlined_by_ranges", test_inlined_by_ranges);
	g_test_add_func("/sites/inlined_gcc_duplicates", test_inlined_gcc_duplicates);
	g_test_add_func("/sites/inlined_llvm_shared_piece", test_inlined_llvm_shared_piece);
	g_test_add_func("/sites/inlined_loop_head", test_inlined_loop_head);
	g_test_add_func("/sites/go_stack_check", test_go_stack_check);
	return g_test_run();
}
