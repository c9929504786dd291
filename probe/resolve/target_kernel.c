#include "probe/resolve/target_kernel.h"

#include "dwarf/arch/processors.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kernel.h"

#include <string.h>
#include <sys/utsname.h>

#define BTF_FOLDER "/sys/kernel/btf/"
#define MAX_FOLDER_DEPTH 8
#define MADE_UP_SPACING 16

static struct search search_of(const struct query *query)
{
	return (struct search){ .symfs = (char *)query->symfs };
}

static void use_btf(struct target *target, const char *module)
{
	g_autofree char *path = g_strconcat(BTF_FOLDER, module ?: "vmlinux", NULL);

	target->binary->btf_path = g_steal_pointer(&path);
	target->binary->base_btf_path = module ? g_strdup(BTF_FOLDER "vmlinux") : NULL;
}

static struct target *open_bare(struct targets *targets, const char *key, const char *module,
				const char *build_id, const char *tried, GError **error)
{
	struct utsname system;

	uname(&system);

	const struct machine *machine = processors_of_kernel(system.machine, error);
	const GPtrArray *all = machine ? kallsyms_all(error) : NULL;

	if (!all)
		return NULL;

	struct symtab *symtab = symtab_new();
	bool is_hidden = kallsyms_hidden();

	for (guint i = 0; i < all->len; i++) {
		const struct kallsym *symbol = all->pdata[i];

		/* Hidden addresses are all 0, and functions are told apart by theirs. */
		if (g_strcmp0(symbol->module, module) == 0)
			symtab_add(symtab,
				   (struct symbol){
					   .name = symbol->name,
					   .address = is_hidden ? (i + 1ULL) * MADE_UP_SPACING << 16
								: symbol->address,
					   .kind = kallsyms_is_function(symbol) ? SYMBOL_FUNCTION
										: SYMBOL_DATA,
					   .is_global = g_ascii_isupper(symbol->type) });
	}

	g_autofree char *name =
		module ? g_strdup_printf("module %s", module) : g_strdup("the running kernel");
	struct target *target = targets_keep(targets, key,
					     binary_new_bare(module ? BINARY_MODULE : BINARY_KERNEL,
							     machine, name, symtab, tried));

	g_strlcpy(target->record.id.build_id, build_id ?: "", sizeof(target->record.id.build_id));
	target->has_no_addresses = is_hidden;
	use_btf(target, module);
	return target;
}

static struct target *keep_file(struct targets *targets, const char *key, enum binary_kind kind,
				struct elffile *file, GError **error)
{
	struct search search = search_of(targets->query);
	g_autofree char *path = file ? g_canonicalize_filename(file->path, NULL) : NULL;

	return file ? targets_keep(targets, key, binary_new(kind, file, path, &search, error))
		    : NULL;
}

static struct target *open_running(struct targets *targets, const char *key, GError **error)
{
	static const char *const places[] = {
		"/usr/lib/debug/boot/vmlinux-%s",
		"/usr/lib/debug/lib/modules/%s/vmlinux",
		"/boot/vmlinux-%s",
		"/lib/modules/%s/build/vmlinux",
		"/usr/lib/debug/boot/vmlinux-%s.debug",
		"/boot/vmlinux",
		"vmlinux",
	};
	g_autofree char *build_id = kernel_build_id(NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) tried = g_string_new(NULL);
	struct search search = search_of(targets->query);

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		g_ptr_array_add(paths, g_strdup_printf(places[i], kernel_release()));
	g_ptr_array_add(paths, NULL);

	struct elffile *file =
		build_id ? debugfile_by_build_id(&search, build_id,
						 (const char *const *)paths->pdata, tried)
			 : NULL;

	return file ? keep_file(targets, key, BINARY_KERNEL, file, error)
		    : open_bare(targets, key, NULL, build_id, tried->str, error);
}

static struct target *open_vmlinux(struct targets *targets, const char *key, GError **error)
{
	const struct query *query = targets->query;
	g_autoptr(elffile) file = elffile_open(query->vmlinux, error);
	g_autofree char *running = query->setting.is_live ? kernel_build_id(NULL) : NULL;

	if (!file && strstr(query->vmlinux, "vmlinuz"))
		failure_hint(
			error,
			"a vmlinuz is the compressed boot image; -k takes the vmlinux of the kernel's debug package");
	if (file && running && strcmp(running, file->id.build_id) != 0) {
		g_set_error(
			error, FAILURE, FAILURE_REFUSED,
			"%s is of another build than the running kernel: its build-id is %s, not %s\n"
			"install the debug package of %s, or leave -k out to go by the kernel's own BTF",
			query->vmlinux, *file->id.build_id ? file->id.build_id : "missing", running,
			kernel_release());
		return NULL;
	}
	return keep_file(targets, key, BINARY_KERNEL, g_steal_pointer(&file), error);
}

/* Files are named with `-` or `_`, and may be compressed. */
static void find_module_files(const char *folder, const char *module, unsigned depth,
			      GPtrArray *paths)
{
	g_autoptr(GDir) entries = depth < MAX_FOLDER_DEPTH ? g_dir_open(folder, 0, NULL) : NULL;

	for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(folder, entry, NULL);
		const char *extension = strstr(entry, ".ko");
		g_autofree char *name =
			extension ? g_strdelimit(g_strndup(entry, extension - entry), "-", '_')
				  : NULL;

		if (g_strcmp0(name, module) == 0)
			g_ptr_array_add(paths, g_steal_pointer(&path));
		else if (!extension && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
			find_module_files(path, module, depth + 1, paths);
	}
}

static GPtrArray *module_files(const struct query *query, const char *module)
{
	static const char *const tops[] = { "/usr/lib/debug/lib/modules", "/lib/modules" };
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(tops); i++) {
		g_autofree char *folder =
			g_build_filename(query->symfs ?: "/", tops[i], kernel_release(), NULL);

		find_module_files(folder, module, 0, paths);
	}
	g_ptr_array_add(paths, NULL);
	return paths;
}

static struct target *open_module_by_name(struct targets *targets, const char *key,
					  const char *module, GError **error)
{
	g_autofree char *build_id = kernel_build_id(module);
	g_autoptr(GPtrArray) paths = module_files(targets->query, module);
	g_autoptr(GString) tried = g_string_new(NULL);
	struct search search = search_of(targets->query);

	if (!kernel_module_loaded(module)) {
		g_set_error(
			error, FAILURE, FAILURE_REFUSED,
			"module '%s' is not loaded\n"
			"load it, or give -m the path of its .ko file%s%s; leave -m out if it is built in",
			module, paths->pdata[0] ? ", " : "", (char *)paths->pdata[0] ?: "");
		return NULL;
	}

	struct elffile *file =
		build_id ? debugfile_by_build_id(&search, build_id,
						 (const char *const *)paths->pdata, tried)
			 : NULL;

	return file ? keep_file(targets, key, BINARY_MODULE, file, error)
		    : open_bare(targets, key, module, build_id, tried->str, error);
}

static char *module_name_of(const struct target *target)
{
	g_autofree char *file = g_path_get_basename(target->binary->path);

	return g_strdelimit(binary_module_name(target->binary)
				    ?: g_strndup(file, strcspn(file, ".")),
			    "-", '_');
}

static struct target *open_module(struct targets *targets, const char *key, const char *module,
				  GError **error)
{
	bool is_path = strchr(module, '/') || strstr(module, ".ko");
	g_autofree char *name = g_strdelimit(g_strdup(module), "-", '_');
	struct target *target =
		is_path ? keep_file(targets, key, BINARY_MODULE, elffile_open(module, error), error)
			: open_module_by_name(targets, key, name, error);

	if (!target)
		return NULL;
	target->record.module = is_path ? module_name_of(target) : g_steal_pointer(&name);

	g_autofree char *loaded = kernel_build_id(target->record.module);

	if (is_path && g_strcmp0(loaded, target->record.id.build_id) == 0)
		use_btf(target, target->record.module);
	return target;
}

struct target *target_kernel_open(struct targets *targets, const char *module, GError **error)
{
	const struct query *query = targets->query;
	g_autofree char *key = g_strconcat("kernel ", module, NULL);
	struct target *target = g_hash_table_lookup(targets->open, key);

	if (target)
		return target;
	if (module)
		return open_module(targets, key, module, error);
	target = query->vmlinux ? open_vmlinux(targets, key, error)
				: open_running(targets, key, error);
	if (target)
		target->is_running_kernel = !query->vmlinux || query->setting.is_live;
	return target;
}

bool target_kernel_try(struct targets *targets, const char *module, const char *function,
		       target_attempt attempt, void *data, GError **error)
{
	struct target *target = target_kernel_open(targets, module, error);
	g_autoptr(GError) cause = NULL;

	if (!target || attempt(target, data, &cause))
		return target;

	bool may_be_elsewhere = function && target->is_running_kernel &&
				g_error_matches(cause, FAILURE, FAILURE_NOT_FOUND);
	const struct kallsym *symbol =
		may_be_elsewhere ? kallsyms_find(NULL, function, NULL) : NULL;

	if (symbol && symbol->module && kernel_module_loaded(symbol->module))
		return target_kernel_try(targets, symbol->module, NULL, attempt, data, error);
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}
