#include "dwarf/code/decode.h"

#include <capstone.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_CALL_SIZE 8
#define MAX_FUNCTION_BYTES (16U << 20)
#define LONGEST_INSN 15
#define LONGEST_KNOWN 7
#define MAX_KNOWN 65536

struct job {
	const struct machine *machine;
	const struct decode_options *options;
	uint64_t address;
	struct bytes bytes;
	GArray *insns;
	GHashTable *known; /* from the bytes of an instruction to its struct insn; or NULL */
	bool only_first;
	csh *kept; /* a handle that outlasts the job, or 0 until it is opened; may be NULL */
};

static void add_insn(const struct job *job, uint64_t address, size_t size, const char *text)
{
	struct insn insn = { .address = address, .size = size };

	machine_classify(job->machine, text, &insn);
	if (job->options->with_text)
		insn.text = g_strchomp(g_strdelimit(g_strdup(text), "\t", ' '));
	g_array_append_val(job->insns, insn);
}

/*
 * Most of a program's instructions are the same few thousand over again, and capstone takes a
 * microsecond for each. On x86 no instruction is the start of another, and one that names no
 * address means the same everywhere.
 */
struct known_insn {
	uint64_t key; /* a 1, and then its bytes */
	struct insn insn;
};

static void *new_known(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static bool recall(const struct job *job, struct bytes *left, uint64_t *address)
{
	uint64_t key = 1;

	for (size_t size = 1; job->known && size <= MIN(left->size, LONGEST_KNOWN); size++) {
		key = key << 8 | left->data[size - 1];

		const struct known_insn *known = g_hash_table_lookup(job->known, &key);

		if (!known)
			continue;
		g_array_append_val(job->insns, known->insn);
		g_array_index(job->insns, struct insn, job->insns->len - 1).address = *address;
		*left = (struct bytes){ left->data + size, left->size - size };
		*address += size;
		return true;
	}
	return false;
}

static void remember(const struct job *job, const uint8_t *bytes)
{
	struct known_insn known = { 1, *insn_at(job->insns, job->insns->len - 1) };

	/* capstone takes a stray prefix for an instruction, and that is the start of others. */
	if (!job->known || known.insn.target || known.insn.reference ||
	    known.insn.flow != FLOW_NEXT || known.insn.size > LONGEST_KNOWN ||
	    (known.insn.size == 1 && (bytes[0] & 0xf0) != 0x50) ||
	    g_hash_table_size(job->known) >= MAX_KNOWN)
		return;
	for (size_t i = 0; i < known.insn.size; i++)
		known.key = known.key << 8 | bytes[i];
	g_hash_table_add(job->known, g_memdup2(&known, sizeof(known)));
}

static bool skip_word(const struct machine *machine, struct bytes *left, uint64_t *address)
{
	if (!machine->insn_size || left->size < machine->insn_size)
		return false;
	*left = (struct bytes){ left->data + machine->insn_size, left->size - machine->insn_size };
	*address += machine->insn_size;
	return true;
}

static bool take_unknown(const struct job *job, struct bytes *left, uint64_t *address)
{
	const struct machine *machine = job->machine;
	const char *text = machine->spell_unknown ? machine->spell_unknown(*left) : NULL;

	if (!text)
		return false;
	add_insn(job, *address, machine->insn_size, text);
	return skip_word(machine, left, address);
}

static void *new_handle(struct binary *binary G_GNUC_UNUSED)
{
	return g_new0(csh, 1);
}

static void free_handle(void *handle)
{
	cs_close(handle);
	g_free(handle);
}

/* A handle builds tables at its first instruction, which takes longer than most functions do. */
static csh *handle_of(struct binary *binary)
{
	return binary_part(binary, new_handle, free_handle);
}

static bool run_capstone(const struct job *job, GError **error)
{
	const struct machine *machine = job->machine;
	unsigned mode = machine->capstone.mode | (machine->big_endian ? CS_MODE_BIG_ENDIAN : 0) |
			(job->options->is_thumb ? CS_MODE_THUMB : 0);
	struct bytes left = job->bytes;
	uint64_t address = job->address;
	csh own = 0, *handle = job->kept && !job->options->is_thumb ? job->kept : &own;

	if (!machine->capstone.is_known ||
	    (!*handle && cs_open((cs_arch)machine->capstone.arch, (cs_mode)mode, handle)))
		return fail(error, "capstone does not know %s", machine->name);
	if (machine->capstone.is_att)
		cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

	cs_insn *insn = cs_malloc(*handle);

	while (left.size && !(job->only_first && job->insns->len)) {
		char text[sizeof(insn->mnemonic) + sizeof(insn->op_str)];

		if (recall(job, &left, &address) || take_unknown(job, &left, &address))
			continue;
		if (!cs_disasm_iter(*handle, &left.data, &left.size, &address, insn)) {
			if (job->options->skips_unknown && skip_word(machine, &left, &address))
				continue;
			break;
		}
		g_stpcpy(g_stpcpy(g_stpcpy(text, insn->mnemonic), " "), insn->op_str);
		add_insn(job, insn->address, insn->size, text);
		remember(job, insn->bytes);
	}
	cs_free(insn, 1);
	cs_close(&own);
	return !left.size ||
	       fail(error, "capstone does not know the instruction at 0x%" PRIx64, address);
}

/* A line is `ADDRESS:<tab>BYTES<tab>TEXT`. */
static bool read_objdump(const struct job *job, char *output, GError **error)
{
	uint64_t next = job->address;

	for (char *line; (line = strsep(&output, "\n"));) {
		char *rest;
		uint64_t address = g_ascii_strtoull(line, &rest, 16);
		const char *text = g_str_has_prefix(rest, ":\t") ? strchr(rest + 2, '\t') : NULL;
		size_t digits = 0;

		if (!text)
			continue;
		for (; rest < text; rest++)
			digits += g_ascii_isxdigit(*rest);
		if (address != next || digits < 2 ||
		    (job->machine->capstone.is_att && (strstr(text, "(bad)") || text[1] == '.')))
			break;
		add_insn(job, address, digits / 2, text + 1);
		next += digits / 2;
	}
	return next == job->address + job->bytes.size ||
	       fail(error, "objdump does not know the instruction at 0x%" PRIx64, next);
}

/* objdump gets the bare bytes: no name from the binary, and no ELF file to parse as root. */
static bool run_objdump(const struct job *job, GError **error)
{
	const char *program = job->options->objdump ?: "objdump";
	g_autofree char *origin = g_strdup_printf("--adjust-vma=0x%" PRIx64, job->address);
	g_autofree char *output = NULL;
	g_autofree char *complaint = NULL;
	int fd = memfd_create("code", MFD_CLOEXEC);
	g_autofree char *input = g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
	const char *argv[] = { program,
			       "-Dzw",
			       "--insn-width=16",
			       "-b",
			       "binary",
			       "-m",
			       job->machine->objdump_name,
			       job->machine->big_endian ? "-EB" : "-EL",
			       origin,
			       input,
			       job->options->is_thumb ? "-Mforce-thumb" : NULL,
			       NULL };
	int status;

	if (fd < 0)
		return fail(error, "cannot hand the code to %s: %s", program, g_strerror(errno));

	bool ran = (write(fd, job->bytes.data, job->bytes.size) == (ssize_t)job->bytes.size ||
		    fail(error, "cannot hand the code to %s: %s", program, g_strerror(errno))) &&
		   g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
				&complaint, &status, error);

	close(fd);
	if (ran && status)
		return fail(error, "%s failed: %s", program, g_strstrip(complaint));
	return ran && read_objdump(job, output, error);
}

static void clear_insn(void *data)
{
	g_free(((struct insn *)data)->text);
}

static GArray *decode_with(bool (*run)(const struct job *, GError **), struct binary *binary,
			   const GArray *ranges, const struct decode_options *options,
			   GError **error)
{
	g_autoptr(GArray) insns = g_array_new(false, false, sizeof(struct insn));
	GHashTable *known =
		binary->machine->capstone.is_att && !options->with_text
			? binary_part(binary, new_known, (GDestroyNotify)g_hash_table_unref)
			: NULL;
	uint64_t total = 0;

	g_array_set_clear_func(insns, clear_insn);
	for (guint i = 0; i < ranges->len; i++) {
		struct range range = g_array_index(ranges, struct range, i);
		struct job job = { binary->machine,
				   options,
				   range.start,
				   binary_bytes_at(binary, range.start),
				   insns,
				   .known = known,
				   .kept = handle_of(binary) };

		total += range.end - range.start;
		if (job.bytes.size < range.end - range.start || total > MAX_FUNCTION_BYTES) {
			g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
				    total > MAX_FUNCTION_BYTES
					    ? "%s has a function of over 16 MiB"
					    : "%s does not hold the function's code",
				    binary->path);
			return NULL;
		}
		job.bytes.size = range.end - range.start;
		if (!run(&job, error))
			return NULL;
	}
	return g_steal_pointer(&insns);
}

GArray *decode_ranges(struct binary *binary, const GArray *ranges,
		      const struct decode_options *options, bool *by_objdump, GError **error)
{
	g_autoptr(GError) first = NULL;
	GArray *insns = options->objdump
				? NULL
				: decode_with(run_capstone, binary, ranges, options, &first);

	*by_objdump = !insns;
	if (g_error_matches(first, FAILURE, FAILURE_NOT_FOUND)) {
		g_propagate_error(error, g_steal_pointer(&first));
		return NULL;
	}
	insns = insns ?: decode_with(run_objdump, binary, ranges, options, error);
	if (!insns && first) {
		g_prefix_error(error, "%s, and ", first->message);
		failure_hint(error, "install binutils (binutils-multiarch for other processors)");
	}
	return insns;
}

GArray *decode_bytes(const struct machine *machine, struct bytes code, uint64_t address,
		     GError **error)
{
	g_autoptr(GArray) insns = g_array_new(false, false, sizeof(struct insn));
	struct job job = { machine, &(struct decode_options){ .skips_unknown = true }, address,
			   code, .insns = insns };

	return run_capstone(&job, error) ? g_steal_pointer(&insns) : NULL;
}

/* The caller takes over the text, if there is one. */
static bool decode_first(struct binary *binary, uint64_t address, bool with_text, struct insn *insn)
{
	g_autoptr(GArray) insns = g_array_new(false, false, sizeof(struct insn));
	struct job job = { binary->machine,
			   &(struct decode_options){ .with_text = with_text },
			   address,
			   binary_bytes_at(binary, address),
			   insns,
			   .only_first = true,
			   .kept = handle_of(binary) };

	job.bytes.size = MIN(job.bytes.size, binary->machine->insn_size ?: LONGEST_INSN);
	run_capstone(&job, NULL);
	if (insns->len)
		*insn = *insn_at(insns, 0);
	return insns->len;
}

bool decode_one(struct binary *binary, uint64_t address, struct insn *insn)
{
	return decode_first(binary, address, false, insn);
}

bool decode_effects(struct binary *binary, uint64_t address, struct insn *insn,
		    struct effects *effects)
{
	if (!binary->machine->find_effects || !decode_first(binary, address, true, insn))
		return false;

	g_autofree char *text = g_steal_pointer(&insn->text);

	machine_effects(binary->machine, text, insn, effects);
	return true;
}

bool decode_call_before(struct binary *binary, uint64_t address, struct insn *call)
{
	unsigned fixed = binary->machine->insn_size;
	bool is_found = false;
	struct insn insn;

	for (unsigned size = fixed ?: 2; size <= (fixed ?: MAX_CALL_SIZE); size++) {
		if (!decode_one(binary, address - size, &insn) || insn.flow != FLOW_CALL ||
		    insn.size != size ||
		    (insn.target && !elffile_is_code(binary->file, insn.target)))
			continue;
		if (!is_found || insn.target)
			*call = insn;
		is_found = true;
	}
	return is_found;
}
