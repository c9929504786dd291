#include "dwarf/code/return_hazards.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/unwind.h"

#include <string.h>

#define MAX_FUNCTIONS_VISITED 96
/* Longer cycles of calls are mostly error paths, which do not recurse deeply. */
#define MAX_RECURSION_LENGTH 4

/* The hazards that are assumed of a call into a library, if the binary's symbols show them. */
#define AMBIENT (HAZARD_THROWS | HAZARD_SWITCHES_STACK | HAZARD_CANCELS | HAZARD_LONG_JUMPS)

/* The C library's function of this name runs no code of the program's. Some end the program. */
#define HARMLESS (1U << 31)
/* The same, unless the program cancels threads or has given stdio functions of its own. */
#define STDIO (1U << 30)
#define EXTENDS_STDIO (1U << 29)
#define ALLOWED (HARMLESS | STDIO)
#define NO_HAZARDS (ALLOWED | EXTENDS_STDIO)

/* The libraries whose definitions of those names are the ones meant. */
#define RUNTIMES "libc.* libm.* libpthread.* ld-* libstdc++.* libc++.* libc++abi.* libgcc_s.*"

/* By name, without the underscores and prefixes that glibc's aliases have. */
static const struct {
	unsigned hazard;
	const char *names;
} known_functions[] = {
	{ HAZARD_READS_RETURN, "setjmp sigsetjmp vfork getcontext dlopen dlmopen dlsym dlvsym "
			       "dl_iterate_phdr mcount" },
	{ HAZARD_SWITCHES_STACK,
	  "swapcontext setcontext jump_fcontext ontop_fcontext co_switch ASYNC_start_job ASYNC_pause_job" },
	{ HAZARD_THROWS, "cxa_throw cxa_rethrow gxx_personality_v0 rust_eh_personality "
			 "Unwind_RaiseException" },
	{ HAZARD_WALKS_STACK, "backtrace unw_backtrace Unwind_Backtrace backtrace_full "
			      "backtrace_simple ULx86_64_step ULaarch64_step" },
	{ HAZARD_CANCELS,
	  "pthread_cancel pthread_testcancel pthread_exit thrd_exit pthread_unwind Unwind_ForcedUnwind" },
	/*
	 * _Unwind_Resume ends a clean-up handler, which C code has only if it expects
	 * pthread_cancel().
	 */
	{ HAZARD_CANCELLATION_POINT,
	  "pthread_enable_asynccancel syscall_cancel_arch Unwind_Resume" },
	{ HAZARD_SIGNAL_STACK, "sigaltstack" },
	{ HAZARD_LONG_JUMPS, "longjmp siglongjmp longjmp_chk" },
	{ HARMLESS,
	  "malloc calloc realloc free aligned_alloc posix_memalign memchr memrchr memcmp "
	  "bcmp memcpy memcpy_chk memmove memmove_chk memset memset_chk memmem strlen "
	  "strnlen strcmp strncmp strcasecmp strncasecmp strchr strrchr strstr strspn "
	  "strcspn strpbrk strcpy strcpy_chk strncpy strncpy_chk stpcpy strcat strncat "
	  "strdup strndup atoi atol strtol strtoul strtoll strtoull strtod isoc23_strtol "
	  "isoc23_strtoul ctype_b_loc ctype_tolower_loc ctype_toupper_loc tolower toupper "
	  "sqrt pow exp log sin cos floor ceil fmod rand random getenv getpid getuid "
	  "gettid time clock_gettime gettimeofday pthread_self pthread_getspecific "
	  "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock errno_location "
	  "tls_get_addr abort assert_fail stack_chk_fail stack_chk_fail_local chk_fail "
	  "fortify_fail fatal message message_impl malloc_printerr malloc_assert" },
	{ STDIO,
	  "printf printf_chk vprintf fprintf fprintf_chk vfprintf vfprintf_chk sprintf "
	  "sprintf_chk snprintf snprintf_chk vsnprintf vsnprintf_chk puts fputs putchar putc "
	  "fputc fwrite fflush perror" },
	{ EXTENDS_STDIO, "fopencookie register_printf_function register_printf_specifier" },
};

/* What is known of one binary. */
struct survey {
	GHashTable *by_name; /* of known_functions */
	unsigned ambient;
	bool has_c_library; /* it is that, or is linked statically */
	bool is_c_library;
	GHashTable
		*overridden; /* the allowed names that another library defines; NULL until needed */
	GHashTable *own_hazards; /* by function */
};

static const char *plain_name(const char *symbol)
{
	static const char *const prefixes[] = { "GI_", "libc_" };

	symbol += strspn(symbol, "_");
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(symbol, prefixes[i]))
			return plain_name(symbol + strlen(prefixes[i]));
	return symbol;
}

static unsigned hazards_by_name(const struct survey *survey, const char *symbol)
{
	/* operator delete */
	if (demangle_is_mangled(symbol))
		return insn_is_listed(symbol, "_ZdlPv* _ZdaPv*") ? HARMLESS : 0;
	/* These are glibc's only with its prefix. A static program may have a fatal() of its own.
	 */
	if (insn_is_listed(symbol, "fatal message*"))
		return 0;
	return GPOINTER_TO_UINT(g_hash_table_lookup(survey->by_name, plain_name(symbol)));
}

static bool is_of_c_library(struct symtab *symtab)
{
	return symtab_named(symtab, "__libc_start_main", NULL) ||
	       symtab_named(symtab, "_rtld_global", NULL);
}

/* That the C library defines swapcontext() does not mean that anything calls it. */
static unsigned hazards_of_symbols(const struct survey *survey, struct symtab *symtab)
{
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);
	unsigned defined = 0, imported = 0;

	for (size_t i = 0; i < count; i++) {
		symtab_prefetch_name(all, count, i);
		if (all[i].kind == SYMBOL_IMPORTED)
			imported |= hazards_by_name(survey, all[i].name);
		else if (all[i].kind == SYMBOL_FUNCTION && !survey->is_c_library)
			defined |= hazards_by_name(survey, all[i].name);
	}
	return imported | defined;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void *survey_new(struct binary *binary)
{
	struct survey *survey = g_new0(struct survey, 1);

	survey->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	survey->own_hazards = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(known_functions); i++) {
		g_autofree char **names = g_strsplit(known_functions[i].names, " ", -1);

		for (char **name = names; *name; name++)
			g_hash_table_insert(survey->by_name, *name,
					    GUINT_TO_POINTER(known_functions[i].hazard));
	}
	survey->has_c_library = is_of_c_library(binary_symtab(binary));
	survey->is_c_library = survey->has_c_library && strstr(base_name(binary->path), ".so");
	survey->ambient = hazards_of_symbols(survey, binary_symtab(binary));
	return survey;
}

static void survey_free(void *data)
{
	struct survey *survey = data;

	g_hash_table_unref(survey->by_name);
	g_clear_pointer(&survey->overridden, g_hash_table_unref);
	g_hash_table_unref(survey->own_hazards);
	g_free(survey);
}

static struct survey *survey_of(struct binary *binary)
{
	return binary_part(binary, survey_new, survey_free);
}

static void read_library(struct survey *survey, const struct elffile *library)
{
	struct symtab *symtab = symtab_new();
	size_t count;

	symtab_read(symtab, library, library, SHT_DYNSYM);

	const struct symbol *all = symtab_all(symtab, &count);

	for (size_t i = 0; i < count; i++)
		if (all[i].kind != SYMBOL_IMPORTED && all[i].kind != SYMBOL_OTHER &&
		    hazards_by_name(survey, all[i].name) & ALLOWED)
			g_hash_table_add(survey->overridden, g_strdup(all[i].name));
	symtab_free(symtab);
}

/* A sanitizer's malloc() walks the stack, and a library of coroutines may have its own stdio. */
static bool is_overridden(struct binary *binary, const char *import)
{
	struct survey *survey = survey_of(binary);

	if (!survey->overridden) {
		g_autoptr(GPtrArray) libraries = linkage_open_needed(binary);

		survey->overridden = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		for (guint i = 0; i < libraries->len; i++) {
			const struct elffile *library = libraries->pdata[i];

			if (!insn_is_listed(base_name(library->path), RUNTIMES))
				read_library(survey, library);
		}
	}
	return g_hash_table_contains(survey->overridden, import);
}

/*
 * __builtin_return_address(0) reads the word below the CFA. For (1) and up, the saved frame pointer
 * below that is read first. A function that frees a variable-length array loads its stack pointer
 * too. Its CFA does not hang on that, and nothing tells it from a switch in inline assembly.
 */
static unsigned hazards_of_insn(const struct machine *machine, const struct insn *insn,
				const struct frame_rule *rule)
{
	int64_t below_cfa = rule->offset - insn->slot_offset;

	if (insn->loads_stack_pointer)
		return rule->reg == machine->stack_pointer ? HAZARD_SWITCHES_STACK
							   : HAZARD_UNKNOWN_CODE;
	if (!insn->names_stack_slot || insn->slot_base != rule->reg || rule->is_indirect)
		return 0;
	if (below_cfa == machine->word_size)
		return HAZARD_READS_RETURN;
	return below_cfa == 2LL * machine->word_size && rule->reg != machine->stack_pointer
		       ? HAZARD_WALKS_STACK
		       : 0;
}

static unsigned read_instructions(struct function *function)
{
	const struct machine *machine = function->binary->machine;
	struct cfg *code = function_cfg(function);
	/* Without unwind tables, the frame is known until the stack pointer first changes. */
	struct frame_rule rule = { machine->stack_pointer, machine->entry_cfa_offset, false, 0 };
	bool has_tables = false, has_moved = false;
	unsigned hazards = 0;

	for (guint i = 0; code && i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);
		bool is_of_note = insn->loads_stack_pointer ||
				  (insn->names_stack_slot && insn->slot_offset >= 0);

		if (is_of_note && insn->address >= rule.end)
			has_tables = unwind_frame_rule(function->binary, insn->address, &rule);
		if (is_of_note && (has_tables || !has_moved || insn->loads_stack_pointer))
			hazards |= hazards_of_insn(machine, insn, &rule);
		hazards |= insn->copies_link_register ? HAZARD_READS_RETURN : 0;
		has_moved |= insn->written & 1U << machine->stack_pointer;
	}
	return hazards;
}

unsigned return_hazards_within(struct function *function)
{
	struct survey *survey = survey_of(function->binary);
	void *known;

	if (g_hash_table_lookup_extended(survey->own_hazards, function, NULL, &known))
		return GPOINTER_TO_UINT(known);

	unsigned named = function->symbol ? hazards_by_name(survey, function->symbol->name) : 0;
	unsigned hazards =
		(named & ~(NO_HAZARDS | HAZARD_SIGNAL_STACK)) | read_instructions(function);

	if (function->symbol && strcmp(plain_name(function->symbol->name), "Unwind_Resume") == 0)
		hazards |= HAZARD_THROWS;
	g_hash_table_insert(survey->own_hazards, function, GUINT_TO_POINTER(hazards));
	return hazards;
}

unsigned return_hazards_of_binary(struct binary *binary)
{
	return survey_of(binary)->ambient & ~NO_HAZARDS;
}

struct visit_item {
	struct function *function;
	/* In calls; 0 where it has the return address of the function in question. */
	unsigned depth;
};

struct search_state {
	struct function *origin;
	struct survey *survey;
	GArray *queue; /* of struct visit_item */
	GHashTable *seen[2]; /* at depth 0, and deeper */
	unsigned found;
};

static void meet_library(struct search_state *search)
{
	search->found |= search->survey->ambient & AMBIENT;
	if (function_language(search->origin)->has_exceptions)
		search->found |= HAZARD_THROWS;
}

static void meet_unknown_code(struct search_state *search)
{
	search->found |= HAZARD_UNKNOWN_CODE;
	meet_library(search);
}

static void meet_hazards(struct search_state *search, unsigned hazards, unsigned depth)
{
	if (hazards & STDIO && search->survey->ambient & EXTENDS_STDIO)
		meet_unknown_code(search);
	else if (hazards & STDIO)
		meet_library(search);
	if (hazards & HAZARD_CANCELLATION_POINT &&
	    function_language(search->origin)->has_exceptions)
		search->found |= HAZARD_THROWS;
	/* A callee may read its own return address. */
	if (depth)
		hazards &= ~HAZARD_READS_RETURN;
	search->found |= hazards & ~(NO_HAZARDS | HAZARD_SIGNAL_STACK);
}

/* Whether that is all there is to know. dlopen() reads its return address, but does more. */
static bool is_told_by_name(unsigned named)
{
	return named & ~(HAZARD_READS_RETURN | EXTENDS_STDIO);
}

static void meet_function(struct search_state *search, uint64_t address, unsigned depth)
{
	struct binary *binary = search->origin->binary;
	const struct symbol *symbol = symtab_function_at(binary_symtab(binary), address);
	unsigned named = symbol ? hazards_by_name(search->survey, symbol->name) : 0;

	if (address == search->origin->entry && depth <= MAX_RECURSION_LENGTH)
		search->found |= HAZARD_RECURSES;
	if (named == HAZARD_CANCELS && search->survey->is_c_library)
		named = HAZARD_CANCELLATION_POINT;
	/* A program's own malloc() is code like any other. */
	if (!search->survey->has_c_library)
		named &= ~ALLOWED;
	meet_hazards(search, named, depth);
	if (is_told_by_name(named))
		return;

	bool has_room = search->queue->len < MAX_FUNCTIONS_VISITED;
	struct visit_item item = { has_room ? function_at(binary, address) : NULL, depth };

	if (!item.function)
		meet_unknown_code(search);
	else if (g_hash_table_add(search->seen[depth > 0], item.function))
		g_array_append_val(search->queue, item);
}

static void meet_import(struct search_state *search, const char *import, unsigned depth)
{
	struct binary *binary = search->origin->binary;
	const struct symbol *own = symtab_named(binary_symtab(binary), import, NULL);
	unsigned named = hazards_by_name(search->survey, import);

	/* A library calls its own exported functions through stubs too. */
	if (own && own->kind == SYMBOL_FUNCTION) {
		meet_function(search, own->address, depth);
		return;
	}
	if (named & ALLOWED && is_overridden(binary, import))
		named = 0;
	meet_hazards(search, named, depth);
	if (!is_told_by_name(named))
		meet_unknown_code(search);
}

static void meet_call(struct search_state *search, const struct insn *call, unsigned depth)
{
	struct binary *binary = search->origin->binary;
	const char *import = linkage_callee(binary, call);
	uint64_t target = import ? 0 : linkage_target(binary, call);
	/* In the C library, a stub without a name is for an IFUNC such as strlen(). */
	bool are_stubs_harmless = search->survey->has_c_library && binary->machine->plt_slot;

	if (import)
		meet_import(search, import, depth);
	else if (target && !linkage_is_stub(binary, target))
		meet_function(search, target, depth);
	else if (!target || !are_stubs_harmless)
		meet_unknown_code(search);
}

static void visit(struct search_state *search, struct visit_item item)
{
	struct cfg *code = function_cfg(item.function);

	meet_hazards(search, return_hazards_within(item.function), item.depth);
	if (!code)
		meet_unknown_code(search);
	for (guint i = 0; code && i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (insn->flow == FLOW_CALL || cfg_leaves(code, i))
			meet_call(search, insn, item.depth + (insn->flow == FLOW_CALL));
	}
}

static unsigned search_from(struct function *origin, const struct exit *exit, unsigned wanted)
{
	const struct language *language = function_language(origin);

	if (language->moves_stacks)
		return HAZARD_MOVES_STACK;

	if (survey_of(origin->binary)->is_c_library && origin->symbol &&
	    hazards_by_name(survey_of(origin->binary), origin->symbol->name) == HARMLESS)
		return 0;

	g_autoptr(GArray) queue = g_array_new(false, false, sizeof(struct visit_item));
	g_autoptr(GHashTable) in_its_place = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) below = g_hash_table_new(NULL, NULL);
	struct search_state search = {
		origin, survey_of(origin->binary), queue, { in_its_place, below }, 0
	};

	/*
	 * When a handler on a higher stack enters a probed function, the kernel takes the pending
	 * calls for ones that longjmp() has left, and forgets them: arch_uretprobe_is_alive().
	 */
	if (!language->has_overflow_handler)
		search.found = search.survey->ambient & HAZARD_SIGNAL_STACK;
	if (!exit)
		g_array_append_vals(queue, &(struct visit_item){ origin, 0 }, 1);
	else if (exit->target)
		meet_function(&search, exit->target, 0);
	else
		meet_call(&search, exit->insn, 0);
	for (guint i = 0; i < queue->len && !(search.found & wanted); i++)
		visit(&search, g_array_index(queue, struct visit_item, i));
	return search.found;
}

unsigned return_hazards_of_call(struct function *function, unsigned wanted)
{
	return search_from(function, NULL, wanted);
}

unsigned return_hazards_after(const struct exit *exit, unsigned wanted)
{
	/* The C library's _Unwind_Resume() jumps to that of libgcc. */
	return search_from(exit->function, exit, wanted) |
	       (return_hazards_within(exit->function) & HAZARD_THROWS);
}

const char *return_hazards_describe(unsigned hazards)
{
	/* In the order of enum hazard. */
	static const char *const clauses[] = {
		"its stack can move",
		"it uses its return address",
		"it may switch stacks",
		"an exception may unwind it",
		"a backtrace may pass through it",
		"its thread may be cancelled, which unwinds it",
		"the program has a stack for signal handlers",
		"on this kernel it makes a system call that seccomp may forbid",
		"a thread that is cancelled in it is unwound",
		"it reaches code that is not known, which may throw or switch stacks",
	};

	return clauses[g_bit_nth_lsf(hazards, -1)];
}
