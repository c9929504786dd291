#include "tracefs/kernel.h"

#include "tracefs/kallsyms.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define BLACKLIST "/sys/kernel/debug/kprobes/blacklist"
#define LOCKDOWN "/sys/kernel/security/lockdown"

struct range {
	uint64_t start, end;
};

const char *kernel_release(void)
{
	static struct utsname names;

	if (!names.release[0])
		uname(&names);
	return names.release;
}

static size_t padded(size_t size)
{
	return (size + 3) & ~(size_t)3;
}

static char *in_hex(const char *bytes, size_t size)
{
	GString *hex = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", (uint8_t)bytes[i]);
	return g_string_free(hex, FALSE);
}

/* sysfs gives bare notes with no ELF file around them, which libelf cannot read. */
static char *find_build_id(const char *notes, size_t size)
{
	Elf32_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, notes + at, sizeof(note));

		size_t name = at + sizeof(note), contents = name + padded(note.n_namesz);

		at = contents + padded(note.n_descsz);
		if (at <= size && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
			return in_hex(notes + contents, note.n_descsz);
	}
	return NULL;
}

static char *module_file(const char *module, const char *name)
{
	g_autofree char *folder = g_strdelimit(g_strdup(module), "/.", '_');

	return g_build_filename("/sys/module", folder, name, NULL);
}

char *kernel_build_id(const char *module)
{
	g_autofree char *path = module ? module_file(module, "notes/.note.gnu.build-id")
				       : g_strdup("/sys/kernel/notes");
	g_autofree char *notes = NULL;
	size_t size;

	return g_file_get_contents(path, &notes, &size, NULL) ? find_build_id(notes, size) : NULL;
}

bool kernel_module_loaded(const char *module)
{
	g_autofree char *path = module_file(module, "initstate");

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool kernel_locked_down(void)
{
	g_autofree char *modes = NULL;

	return g_file_get_contents(LOCKDOWN, &modes, NULL, NULL) &&
	       strstr(modes, "[confidentiality]");
}

/* `0xffffffff81000000-0xffffffff81000070\tstartup_64` */
static GArray *read_blacklist(void)
{
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	g_autofree char *text = NULL;
	char *rest;

	if (!g_file_get_contents(BLACKLIST, &text, NULL, NULL))
		return ranges;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		struct range range = { .start = g_ascii_strtoull(line, &line, 16) };

		if (*line != '-')
			continue;
		range.end = g_ascii_strtoull(line + 1, NULL, 16);
		g_array_append_val(ranges, range);
	}
	return ranges;
}

bool kernel_is_blacklisted(uint64_t address)
{
	static GArray *ranges;

	if (!ranges)
		ranges = read_blacklist();
	for (guint i = 0; i < ranges->len; i++) {
		const struct range *range = &g_array_index(ranges, struct range, i);

		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

static bool is_between(uint64_t address, const char *first, const char *last)
{
	const struct kallsym *start = kallsyms_find(NULL, first, NULL);
	const struct kallsym *end = kallsyms_find(NULL, last, NULL);

	return start && end && address >= start->address && address < end->address;
}

bool kernel_is_init_memory(uint64_t address)
{
	/* The wider pair also holds data and exit text, but only CONFIG_KALLSYMS_ALL lists it. */
	return is_between(address, "_sinittext", "_einittext") ||
	       is_between(address, "__init_begin", "__init_end");
}

/* Documentation/arch/x86/shstk.rst. The first CPU answers for all, and reading on takes long. */
bool kernel_allows_shadow_stacks(void)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	g_autofree char *line = NULL;
	size_t size = 0;
	bool is_allowed = false;

	if (!file)
		return false;
	while (!is_allowed && getline(&line, &size, file) > 1)
		is_allowed = g_str_has_prefix(line, "flags") && strstr(line, " user_shstk");
	(void)fclose(file);
	return is_allowed;
}
