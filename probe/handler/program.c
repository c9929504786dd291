#include "probe/handler/program.h"

#include "probe/bpf/vectors.h"
#include "probe/handler/dispatch.h"
#include "probe/handler/membership.h"
#include "probe/handler/span_key.h"
#include "probe/handler/spans.h"
#include "probe/handler/stack_copy.h"
#include "probe/handler/stack_walk.h"
#include "probe/handler/tickets.h"
#include "probe/handler/watchpoint.h"

#define HEADER(field) ((int)offsetof(struct record_header, field))
#define RECORD_IN_SCRATCH ((int)offsetof(struct scratch, record))
/* For each site: nine searches, for two keys, of three instructions. */
#define DISPATCH_INSNS 54
#define SHARED_INSNS 2560
#define WAKEUP_BYTES (128 << 10)

struct job {
	struct assembler *code;
	const struct environment *environment;
	bool is_user, is_return, is_watchpoint, has_kernel_frames, has_notes;
	label walk, release, lost, leave;
	label failed; /* as `lost`, with a scratch buffer to release */
	label sum[2], submit[2]; /* for a hit without a stack, and with one */
};

static struct job job_new(struct assembler *code, const struct environment *environment,
			  const struct program_site *site)
{
	/* The kernel too writes to a program's variables. */
	struct job job = { code, environment,
			   site->reader->where.binary->kind == BINARY_USER &&
				   !site->reader->watched_size,
			   site->reader->where.is_return, .walk = assembler_label(code) };

	job.is_watchpoint = site->reader->watched_size;
	job.has_kernel_frames = !job.is_user && !site->is_system_call;
	for (int has_stack = 0; has_stack < 2; has_stack++) {
		job.sum[has_stack] = assembler_label(code);
		job.submit[has_stack] = assembler_label(code);
	}
	job.failed = assembler_label(code);
	job.release = assembler_label(code);
	job.lost = assembler_label(code);
	job.leave = assembler_label(code);
	return job;
}

static void add_one(const struct job *job, uint32_t offset)
{
	record_add(job->code, job->environment, offset, 1);
}

/*
 * The kernel itself runs a uprobe's program only in the processes that perf has it open for. That
 * of a return probe it runs wherever anybody has planted one. A watchpoint does not leave probe
 * out, since the one write that is looked for may come from an interrupt on top of it.
 */
static void check_scope(const struct job *job)
{
	if (job->is_user && !job->is_return && job->environment->keeps_to_tasks)
		return;
	if (job->environment->keeps_to_tasks)
		membership_emit_check(job->code, job->environment, job->leave);
	else if (!job->is_watchpoint)
		membership_emit_own(job->code, job->environment, job->leave);
}

/*
 * A program that may sleep can be overtaken by another on its CPU, so it takes the first free
 * buffer of several. On a kernel without such programs, none is ever interrupted by another.
 */
static void claim_scratch(const struct job *job)
{
	struct assembler *code = job->code;
	label next = assembler_label(code), claimed = assembler_label(code);

	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_alu(code, BPF_MOV, R8, R0);
	emit_constant(code, R9, 0);
	assembler_place(code, next);
	emit_alu(code, BPF_MOV, R0, R8);
	emit_alu_number(code, BPF_MUL, R0,
			job->environment->can_sleep ? RECORD_SCRATCHES_PER_CPU : 1);
	emit_alu(code, BPF_ADD, R0, R9);
	emit_store(code, 4, FP, COMPUTE_SAVED(0), R0);
	emit_map(code, R1, job->environment->scratch);
	emit_address(code, R2, FP, COMPUTE_SAVED(0));
	emit_call(code, BPF_FUNC_map_lookup_elem);
	emit_branch_number(code, BPF_JEQ, R0, 0, job->lost);
	if (job->environment->can_sleep) {
		emit_constant(code, R1, 1);
		emit_atomic(code, BPF_XCHG, R0, offsetof(struct scratch, is_busy), R1);
		emit_branch_number(code, BPF_JEQ, R1, 0, claimed);
		emit_alu_number(code, BPF_ADD, R9, 1);
		emit_branch_number(code, BPF_JLT, R9, RECORD_SCRATCHES_PER_CPU, next);
		emit_jump(code, job->lost);
	}
	assembler_place(code, claimed);
	emit_address(code, RECORD, R0, RECORD_IN_SCRATCH);
	emit_store(code, 4, RECORD, HEADER(cpu), R8);
}

static label *dispatch(const struct job *job, const GArray *sites, label unknown)
{
	return dispatch_emit(job->code, job->environment, sites, job->is_user, unknown);
}

static bool any_site(const GArray *sites, bool (*test)(const struct program_site *site))
{
	for (guint i = 0; i < sites->len; i++)
		if (test(&g_array_index(sites, struct program_site, i)))
			return true;
	return false;
}

static void check_way(const struct job *job, const struct program_site *site, label passed)
{
	if (site->way) {
		emit_constant(job->code, FAULT, 0);
		compute_value(
			&(struct emitter){ job->code, job->environment, .site = site->reader },
			site->way, sizeof(uint64_t), NULL);
		emit_branch_number(job->code, BPF_JEQ, R0, 0, job->leave);
	}
	emit_jump(job->code, passed);
}

/* If it `applies` to any site, has each emit a step that ends in a jump, perhaps to `passed`. */
static void for_each_site(const struct job *job, const GArray *sites,
			  bool (*applies)(const struct program_site *site),
			  void (*emit_step)(const struct job *job, const struct program_site *site,
					    label passed))
{
	if (!any_site(sites, applies))
		return;

	label passed = assembler_label(job->code);
	g_autofree label *starts = dispatch(job, sites, passed);

	for (guint i = 0; i < sites->len; i++) {
		assembler_place(job->code, starts[i]);
		emit_step(job, &g_array_index(sites, struct program_site, i), passed);
	}
	assembler_place(job->code, passed);
}

static bool is_on_branch(const struct program_site *site)
{
	return site->way;
}

static bool is_filtered_early(const struct program_site *site)
{
	return site->condition && filter_drops_early(site->reader, site->condition);
}

static bool begins_span(const struct program_site *site)
{
	return site->span.is_in_kernel && site->span.note.action == NOTE_MAKE;
}

static bool ends_span(const struct program_site *site)
{
	return site->span.is_in_kernel && site->span.note.action == NOTE_TAKE;
}

/*
 * probe has to see a departure that has made a claim, and an end whose beginning it holds. It
 * judges and counts those itself.
 */
static void skip_if_claimed(const struct job *job, const struct program_site *site, label past)
{
	if (site->notes.claim.action == CLAIM_MAKE) {
		emit_load(job->code, 8, R0, FP, COMPUTE_CLAIM);
		emit_branch_number(job->code, BPF_JNE, R0, 0, past);
	}
	if (ends_span(site) && job->environment->has_tickets) {
		emit_load(job->code, 8, R0, FP, COMPUTE_SPAN(ticket));
		emit_branch_number(job->code, BPF_JGT, R0, TICKET_MAX_SHARED, past);
	}
}

static void filter_site_early(const struct job *job, const struct program_site *site, label passed)
{
	skip_if_claimed(job, site, passed);
	if (is_filtered_early(site))
		filter_emit(&(struct emitter){ job->code, job->environment, .site = site->reader },
			    site->condition, job->leave, NULL);
	emit_jump(job->code, passed);
}

static struct notes_job notes_job_of(const struct job *job)
{
	return (struct notes_job){ job->code,		job->environment,
				   job->is_user,	.passed = assembler_label(job->code),
				   .leave = job->leave, .lost = job->lost };
}

static bool has_notes(const struct program_site *site)
{
	return notes_are_used(&site->notes);
}

/* False if no site has any. */
static bool take_notes(const struct job *job, const GArray *sites)
{
	const struct program_site *all = (const void *)sites->data;
	struct notes_job notes = notes_job_of(job);

	if (!any_site(sites, has_notes))
		return false;
	notes_begin(&notes);

	g_autofree label *starts = dispatch(job, sites, notes.passed);

	for (guint i = 0; i < sites->len; i++) {
		assembler_place(job->code, starts[i]);
		notes_emit_site(&notes, all[i].reader, &all[i].notes);
	}
	notes_end(&notes);
	assembler_place(job->code, notes.passed);
	return true;
}

static struct spans_job spans_job_of(const struct job *job)
{
	return (struct spans_job){ job->code, job->environment,
				   .passed = assembler_label(job->code), .leave = job->leave,
				   .lost = job->lost };
}

static bool has_span(const struct program_site *site)
{
	return site->span.is_in_kernel || site->notes.within.action;
}

static void take_span(const struct job *job, const struct spans_job *spans,
		      const struct program_site *site)
{
	struct emitter emitter = { job->code, job->environment, .site = site->reader };

	if (site->notes.claim.action == CLAIM_MAKE) {
		emit_load(job->code, 8, R0, FP, COMPUTE_CLAIM);
		emit_branch_number(job->code, BPF_JNE, R0, 0, spans->passed);
	}
	if (site->notes.within.action)
		notes_emit_within(&emitter, &site->notes, job->leave);
	if (site->span.is_in_kernel)
		spans_emit_site(spans, &emitter, &site->span, site->tag,
				site->condition || site->span.keeps_forerunner ||
					job->environment->has_tickets);
	else
		emit_jump(job->code, spans->passed);
}

static void take_spans(const struct job *job, const GArray *sites)
{
	struct spans_job spans = spans_job_of(job);

	if (!any_site(sites, has_span))
		return;
	spans_begin(&spans);

	g_autofree label *starts = dispatch(job, sites, spans.passed);

	for (guint i = 0; i < sites->len; i++) {
		assembler_place(job->code, starts[i]);
		take_span(job, &spans, &g_array_index(sites, struct program_site, i));
	}
	spans_end(&spans);
	assembler_place(job->code, spans.passed);
}

/* Emits the reads that the filter tests, and marks them in `is_done`. */
static void read_inputs(const struct emitter *emitter, const struct decoder *condition,
			bool *is_done)
{
	g_autoptr(GArray) reads = filter_reads(condition);

	for (guint i = 0; i < reads->len; i++) {
		int number = g_array_index(reads, int, i);
		const struct read *read = read_at(emitter->site, number);

		if (is_done[number] ||
		    (emitter->is_before_saving && read_needs_vectors(emitter->site, number)))
			continue;
		if (read_is_comm(read))
			record_identify_task(emitter->code);
		is_done[number] = reads_emit(emitter, read, number, NULL);
	}
}

static bool needs_vectors(const struct program_site *site)
{
	return read_any_needs_vectors(site->reader);
}

/* Whether its notes need them, which come before any condition. */
static bool saves_early(const struct program_site *site)
{
	const struct kept *kept = site->notes.call.action == NOTE_MAKE ? site->reader->kept : NULL;

	for (unsigned i = 0; kept && i < kept->count; i++)
		if (read_needs_vectors(site->reader, kept->reads[i]))
			return true;
	if (begins_span(site) || (ends_span(site) && site->span.key))
		return needs_vectors(site);
	return ends_span(site) && read_needs_vectors(site->reader, site->span.note.position);
}

static bool saves_late(const struct program_site *site)
{
	return !saves_early(site) && needs_vectors(site);
}

static void save_vectors(const struct job *job)
{
	const char *counter = job->environment->kernel->kernel_registers.program_counter;

	if (!job->environment->saved_flag)
		return;
	record_copy_words(job->code, FP, COMPUTE_SAVED(0), CONTEXT,
			  record_register(job->environment, counter), sizeof(uint64_t));
	vectors_emit_save(job->code, job->environment, COMPUTE_SAVED(0));
}

/* If it `applies` to the site of the hit. */
static void save_vectors_for(const struct job *job, const GArray *sites,
			     bool (*applies)(const struct program_site *site))
{
	if (!any_site(sites, applies))
		return;

	label save = assembler_label(job->code), passed = assembler_label(job->code);
	g_autofree label *starts = dispatch(job, sites, passed);

	for (guint i = 0; i < sites->len; i++) {
		assembler_place(job->code, starts[i]);
		emit_jump(job->code,
			  applies(&g_array_index(sites, struct program_site, i)) ? save : passed);
	}
	assembler_place(job->code, save);
	save_vectors(job);
	assembler_place(job->code, passed);
}

static bool is_filtered_before_saving(const struct program_site *site)
{
	return site->condition && saves_late(site) &&
	       filter_drops_before_saving(site->reader, site->condition);
}

static void filter_before_saving(const struct job *job, const struct program_site *site,
				 label passed)
{
	struct emitter emitter = { job->code, job->environment, site->reader, .has_record = true,
				   .is_before_saving = true };
	g_autofree bool *is_done = g_new0(bool, site->reader->reads->len + 1);

	if (is_filtered_before_saving(site)) {
		skip_if_claimed(job, site, passed);
		emit_store_number(job->code, 4, RECORD, HEADER(size),
				  (int32_t)record_fixed_size(site->reader));
		read_inputs(&emitter, site->condition, is_done);
		job->code->loop_steps +=
			filter_emit(&emitter, site->condition, job->release, NULL).loop_steps;
	}
	emit_jump(job->code, passed);
}

/* A hit that is counted here gets no second look from probe, unless it is marked. */
static unsigned filter_site(const struct job *job, const struct program_site *site, bool *is_done)
{
	struct emitter emitter = { job->code, job->environment, site->reader, .has_record = true };
	label unsure = assembler_label(job->code), sure = assembler_label(job->code);

	read_inputs(&emitter, site->condition, is_done);
	skip_if_claimed(job, site, sure);

	unsigned loop_cost =
		filter_emit(&emitter, site->condition, job->release, site->tally ? &unsure : NULL)
			.loop_steps;

	if (site->tally) {
		emit_jump(job->code, sure);
		assembler_place(job->code, unsure);
		emit_store_number(job->code, 4, RECORD, HEADER(is_unsure), 1);
	}
	assembler_place(job->code, sure);
	return loop_cost;
}

/* It is recorded only if probe does not know all that it has. */
static void begin_span(const struct job *job, const struct emitter *emitter,
		       const struct program_site *site)
{
	struct assembler *code = job->code;
	label unknown = assembler_label(code), ticketed = assembler_label(code);

	if (site->ticket.reads) {
		tickets_emit_find(emitter, &site->ticket, unknown);
		emit_jump(code, ticketed);
		assembler_place(code, unknown);
		tickets_emit_draw(code, job->environment);
	} else {
		emit_store_number(code, 8, RECORD, HEADER(ticket), 0);
	}
	assembler_place(code, ticketed);
	spans_emit_open(emitter, &site->span, site->tag, job->failed);
	emit_load(code, 8, R0, RECORD, HEADER(ticket));
	emit_branch_number(code, BPF_JLE, R0, TICKET_MAX_SHARED, job->release);
	emit_jump(code, job->submit[site->has_stack]);
}

/* What becomes of a hit, once it has its readings and its stack. */
static void finish_site(const struct job *job, const struct program_site *site)
{
	struct emitter emitter = { job->code, job->environment, .site = site->reader };
	label submit = job->submit[site->has_stack];

	if (job->environment->has_tickets && ends_span(site))
		record_copy_words(job->code, RECORD, HEADER(ticket), FP, COMPUTE_SPAN(ticket), 8);
	else if (job->environment->has_tickets)
		emit_store_number(job->code, 8, RECORD, HEADER(ticket), 0);
	skip_if_claimed(job, site, submit);
	if (begins_span(site)) {
		begin_span(job, &emitter, site);
		return;
	}
	if (site->tally && site->ticket.reads)
		tickets_emit_find(&emitter, &site->ticket, submit);
	if (site->tally)
		summing_emit_key(&emitter, site->tally, job->sum[site->has_stack], submit);
	else
		emit_jump(job->code, submit);
}

/* Returns what its loops cost the verifier. */
static unsigned emit_site(const struct job *job, const struct program_site *site)
{
	struct emitter emitter = { job->code, job->environment, .site = site->reader };
	guint count = site->reader->reads->len;
	g_autofree bool *is_done = g_new0(bool, count + 1);
	bool is_paired_here = site->tally && site->notes.claim.action != CLAIM_MAKE;
	unsigned loop_cost = 0;

	if (job->environment->only_counts) {
		add_one(job, sizeof(struct globals) + site->tag * sizeof(uint64_t));
		emit_jump(job->code, job->leave);
		return 0;
	}
	if (site->notes.is_silent) {
		emit_jump(job->code, job->release);
		return 0;
	}
	/* Its time is the one that its duration is measured by, so that the call's start is true.
	 */
	if (job->has_notes && site->reader->kept) {
		emit_load(job->code, 8, R0, FP, COMPUTE_NOW);
		emit_store(job->code, 8, RECORD, HEADER(time), R0);
	} else if (job->has_notes) {
		emit_store_number(job->code, 8, RECORD, HEADER(time), 0);
	}
	if (site->tally)
		emit_store_number(job->code, 4, RECORD, HEADER(is_unsure), 0);
	emit_store_number(job->code, 4, RECORD, HEADER(size),
			  (int32_t)record_fixed_size(site->reader));
	if (site->condition && !filter_decides_early(site->reader, site->condition))
		loop_cost = filter_site(job, site, is_done);
	for (guint i = 0; i < count; i++) {
		const struct read *read = read_at(site->reader, (int)i);

		if (!is_done[i] && !read->depth && !(read->is_of_call && is_paired_here))
			reads_emit(&emitter, read, i, NULL);
	}
	emit_store_number(job->code, 4, RECORD, HEADER(tag), (int32_t)site->tag);
	if (site->has_stack) {
		stack_copy_emit_marks(&emitter, site->go_marks);
		emit_constant(job->code, R0, site->reader->where.address);
		emit_store(job->code, 8, RECORD, RECORD_BEFORE(walk.probed), R0);
		emit_jump(job->code, job->walk);
	} else {
		finish_site(job, site);
	}
	return loop_cost;
}

static bool wants_stack(const struct program_site *site)
{
	return site->has_stack;
}

static void walk(const struct job *job, const GArray *sites)
{
	assembler_place(job->code, job->walk);
	stack_walk_emit(job->code, job->environment, job->is_user, job->has_kernel_frames);

	g_autofree label *starts = dispatch(job, sites, job->failed);

	for (guint i = 0; i < sites->len; i++) {
		const struct program_site *site = &g_array_index(sites, struct program_site, i);

		assembler_place(job->code, starts[i]);
		if (site->has_stack)
			finish_site(job, site);
		else
			emit_jump(job->code, job->failed);
	}
}

/*
 * Waking probe costs more than a hit, so it looks of its own accord. Only the record that takes the
 * buffer past a mark wakes it. R8 is its size, and R4 gets the flags.
 */
static void choose_wakeup(const struct job *job)
{
	struct assembler *code = job->code;
	label chosen = assembler_label(code);

	emit_map(code, R1, job->environment->ring);
	emit_constant(code, R2, BPF_RB_AVAIL_DATA);
	emit_call(code, BPF_FUNC_ringbuf_query);
	emit_constant(code, R4, BPF_RB_NO_WAKEUP);
	emit_branch_number(code, BPF_JGE, R0, WAKEUP_BYTES, chosen);
	emit_alu(code, BPF_ADD, R0, R8);
	/* The kernel adds a header, and pads. */
	emit_branch_number(code, BPF_JLT, R0, WAKEUP_BYTES - 2 * BPF_RINGBUF_HDR_SZ, chosen);
	emit_constant(code, R4, BPF_RB_FORCE_WAKEUP);
	assembler_place(code, chosen);
}

static void submit(const struct job *job, bool has_stack)
{
	struct assembler *code = job->code;
	label timed = assembler_label(code);

	assembler_place(code, job->sum[has_stack]);
	if (job->environment->key_size)
		summing_emit_add(code, job->environment, job->release, job->submit[has_stack]);
	assembler_place(code, job->submit[has_stack]);
	record_identify_task(code);
	if (job->environment->pid_namespace.inode)
		record_local_numbers(code, job->environment, RECORD, HEADER(local));
	emit_load(code, 4, R8, RECORD, HEADER(size));
	emit_branch_number(code, BPF_JGT, R8, (int32_t)job->environment->capacity, job->failed);
	if (has_stack)
		stack_copy_emit(code, job->environment, job->is_user, job->has_kernel_frames);
	record_load_global(code, job->environment, R0, offsetof(struct globals, lost));
	emit_store(code, 4, RECORD, HEADER(losses), R0);
	if (job->has_notes) {
		emit_load(code, 8, R0, RECORD, HEADER(time));
		emit_branch_number(code, BPF_JNE, R0, 0, timed);
	}
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, RECORD, HEADER(time), R0);
	assembler_place(code, timed);
	choose_wakeup(job);
	emit_map(code, R1, job->environment->ring);
	emit_alu(code, BPF_MOV, R2, RECORD);
	emit_alu(code, BPF_MOV, R3, R8);
	emit_call(code, BPF_FUNC_ringbuf_output);
	emit_branch_number(code, BPF_JEQ, R0, 0, job->release);
	emit_jump(code, job->failed);
}

static void give_scratch_back(const struct job *job)
{
	struct assembler *code = job->code;

	/* An exchange, so that another CPU cannot see the buffer free while this one still reads
	 * it. */
	if (job->environment->can_sleep) {
		emit_constant(code, R1, 0);
		emit_atomic(code, BPF_XCHG, RECORD, -RECORD_IN_SCRATCH, R1);
	}
}

static void release_scratch(const struct job *job)
{
	assembler_place(job->code, job->failed);
	add_one(job, offsetof(struct globals, lost));
	assembler_place(job->code, job->release);
	give_scratch_back(job);
	emit_jump(job->code, job->leave);
}

/*
 * After all that can drop the hit without them. It holds no scratch buffer while it is switched
 * out, since any number of threads may be at once.
 */
static void save_vectors_late(const struct job *job, const GArray *sites)
{
	if (any_site(sites, is_filtered_before_saving)) {
		claim_scratch(job);
		for_each_site(job, sites, is_filtered_before_saving, filter_before_saving);
		give_scratch_back(job);
	}
	save_vectors_for(job, sites, saves_late);
}

/*
 * From Linux 6.13 a program with 64 bytes of stack or more has those in one place for each CPU
 * ("bpf: Find eligible subprogs for private stack support"; still so in 7.3). But a uprobe's
 * program can be preempted, or wait for a page, and the next thread's hit then writes over its
 * stack. A program with a tail call keeps the thread's own stack, even if that call is never
 * reached. Distributions backport BPF, so this does not go by version.
 */
static void keep_own_stack(struct assembler *code)
{
	label past = assembler_label(code);

	emit_constant(code, R0, 0);
	emit_branch_number(code, BPF_JEQ, R0, 0, past);
	emit_call(code, BPF_FUNC_tail_call);
	assembler_place(code, past);
}

/* The most that blinding multiplies a length by. */
static unsigned widening(const struct environment *environment)
{
	return environment->blinds_constants ? 3 : 1;
}

unsigned program_max_insns(const struct environment *environment)
{
	return ASSEMBLER_MAX_INSNS - SHARED_INSNS * widening(environment);
}

bool program_can_test(const struct environment *environment, const struct reader *site,
		      const struct decoder *condition)
{
	g_auto(assembler) code = assembler_new();
	struct emitter emitter = { &code, environment, .site = site };
	label drop = assembler_label(&code);

	if (filter_drops_early(site, condition) &&
	    filter_emit(&emitter, condition, drop, NULL).has_failed)
		return false;
	emitter.has_record = true;
	return !filter_emit(&emitter, condition, drop, NULL).has_failed &&
	       assembler_length(&code, environment->blinds_constants) <=
		       program_max_insns(environment) / 2;
}

struct program_cost program_cost_of(const struct environment *environment,
				    const struct program_site *site)
{
	g_auto(assembler) code = assembler_new();
	struct job job = job_new(&code, environment, site);

	job.has_notes = true;

	unsigned loop_cost = emit_site(&job, site);
	struct notes_job notes = notes_job_of(&job);
	struct spans_job spans = spans_job_of(&job);

	notes_emit_site(&notes, site->reader, &site->notes);
	check_way(&job, site, job.leave);
	take_span(&job, &spans, site);
	if (site->has_stack)
		finish_site(&job, site);
	filter_site_early(&job, site, job.leave);
	filter_before_saving(&job, site, job.leave);
	return (struct program_cost){ assembler_length(&code, environment->blinds_constants) +
					      DISPATCH_INSNS * widening(environment),
				      2 * code.insns->len + DISPATCH_INSNS + loop_cost +
					      code.loop_steps };
}

void program_emit(struct assembler *code, const struct environment *environment,
		  const GArray *sites)
{
	const struct program_site *all = (const void *)sites->data;
	struct job job = job_new(code, environment, all);
	bool has_early_stack = any_site(sites, has_notes) || any_site(sites, has_span);
	/* Without a scope, only probe's own hits are out of it. So few that the test can wait. */
	bool is_scope_late = !environment->keeps_to_tasks && !any_site(sites, has_span);
	/* From before the spans on, since it has their key. */
	bool has_scratch = environment->hashes_span_keys;
	bool has_scope = !all->span.is_for_all_tasks && !all->is_in_scope;

	emit_alu(code, BPF_MOV, CONTEXT, R1);
	if (job.is_user && has_early_stack)
		keep_own_stack(code);
	if (all->reader->watched_size)
		watchpoint_emit(&(struct emitter){ code, environment, .site = all->reader },
				all->tag, all->reader->watched_size, job.leave);
	if (all->counts_runs)
		add_one(&job, offsetof(struct globals, runs));
	if (all->is_witnessed)
		add_one(&job, offsetof(struct globals, witnessed_runs));
	if (has_scope && !is_scope_late)
		check_scope(&job);
	if (has_scope && environment->cgroup)
		membership_emit_cgroup(code, environment, job.leave, job.lost);
	for_each_site(&job, sites, is_on_branch, check_way);
	save_vectors_for(&job, sites, has_scratch ? needs_vectors : saves_early);
	job.has_notes = take_notes(&job, sites);

	struct job early = job;

	if (has_scratch) {
		claim_scratch(&job);
		early.leave = job.release;
		early.lost = job.failed;
	}
	take_spans(&early, sites);
	for_each_site(&early, sites, is_filtered_early, filter_site_early);
	/* Here dropped hits do not pay for it. With notes, no way at all may lead here. */
	if (job.is_user && !has_early_stack)
		keep_own_stack(code);
	if (has_scope && is_scope_late)
		check_scope(&early);
	if (!has_scratch)
		save_vectors_late(&job, sites);
	if (!environment->only_counts && !has_scratch)
		claim_scratch(&job);

	g_autofree label *starts =
		dispatch(&job, sites, environment->only_counts ? job.lost : job.failed);

	for (guint i = 0; i < sites->len; i++) {
		assembler_place(code, starts[i]);
		emit_site(&job, &all[i]);
	}
	if (any_site(sites, wants_stack)) {
		walk(&job, sites);
		submit(&job, true);
	}
	if (!environment->only_counts) {
		submit(&job, false);
		release_scratch(&job);
	}
	assembler_place(code, job.lost);
	add_one(&job, offsetof(struct globals, lost));
	/* A 0 keeps the hit from perf's readers, of which only a tracepoint can have others. */
	assembler_place(code, job.leave);
	emit_return(code, all->reader->layout != NULL);
	if (code->calls_function)
		paging_emit_function(code, environment->pager_offset());
	assembler_finish(code);
}

void program_emit_witness(struct assembler *code, const struct environment *environment)
{
	add_one(&(struct job){ code, .environment = environment },
		offsetof(struct globals, witnessed));
	emit_return(code, 0);
	assembler_finish(code);
}

size_t program_scratch_size(const struct environment *environment)
{
	size_t stack = 16 + sizeof(struct record_stack) + (size_t)RECORD_STACK_PAGES * RECORD_PAGE;

	return RECORD_IN_SCRATCH + record_key(environment) +
	       MAX(environment->key_size, environment->ticket_key_size) +
	       (environment->hashes_span_keys ? SPAN_KEY_ROOM : 0) +
	       (environment->with_stacks ? stack : 0);
}
