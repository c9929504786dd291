#include "dwarf/vars/shortcuts.h"

#include "dwarf/code/references.h"
#include "dwarf/code/replay.h"
#include "dwarf/code/return_hazards.h"
#include "dwarf/code/unwind.h"
#include "dwarf/sites/placement.h"

#define MAX_STEPS 24
#define MAX_WAYS 8
#define MAX_CALLERS 128
/* A branch's probe fires whichever way it goes. Four cost as much as the step that they spare. */
#define MAX_BRANCHES 3
/* Further from the stack pointer, an access may be the one that overflows the stack. */
#define MAX_BELOW 512
#define MAX_ABOVE (64 << 10)

/* An instruction that has a site, or that one has been moved over or to. */
struct claim {
	struct binary *binary;
	uint64_t address;
	uint64_t site; /* its address */
	bool is_branch; /* which the site of its other way may have too */
};

struct shortcuts {
	GHashTable *claims;
	GHashTable *branches; /* how many of each function's are probed */
	GHashTable *computed_targets; /* likewise: see references_computed_targets() */
};

struct job {
	struct shortcuts *all;
	const struct site *site;
	uint32_t needed;
	struct function *function; /* that has the site's instruction */
	struct cfg *code;
	GArray *found; /* of struct shortcut */
	GArray *passed; /* of guint: the positions of all that are between */
	guint path[MAX_STEPS]; /* backwards from the site */
	unsigned new_branches;
	const GPtrArray *others; /* the sites that move with it; may be NULL */
};

static guint hash_claim(const void *claim)
{
	return g_int64_hash(&((const struct claim *)claim)->address);
}

static gboolean is_same_place(const void *a, const void *b)
{
	const struct claim *first = a, *second = b;

	return first->binary == second->binary && first->address == second->address;
}

struct shortcuts *shortcuts_new(void)
{
	struct shortcuts all = { g_hash_table_new_full(hash_claim, is_same_place, g_free, NULL),
				 g_hash_table_new(NULL, NULL),
				 g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	return g_memdup2(&all, sizeof(all));
}

void shortcuts_free(struct shortcuts *all)
{
	g_hash_table_unref(all->claims);
	g_hash_table_unref(all->branches);
	g_hash_table_unref(all->computed_targets);
	g_free(all);
}

static void add_claim(struct shortcuts *all, struct claim claim)
{
	if (!g_hash_table_contains(all->claims, &claim))
		g_hash_table_add(all->claims, g_memdup2(&claim, sizeof(claim)));
}

void shortcuts_reserve(struct shortcuts *all, struct binary *binary, uint64_t address)
{
	add_claim(all, (struct claim){ binary, address, address, false });
}

static const struct claim *claim_on(const struct job *job, const struct insn *insn)
{
	return g_hash_table_lookup(job->all->claims,
				   &(struct claim){ job->site->binary, .address = insn->address });
}

static bool is_free(const struct job *job, const struct insn *insn)
{
	const struct claim *claim = claim_on(job, insn);

	/* Two probes at one address fire in no set order. */
	for (guint i = 0; i < job->found->len; i++)
		if (g_array_index(job->found, struct shortcut, i).kind == SHORTCUT_BYPASS &&
		    g_array_index(job->found, struct shortcut, i).address == insn->address)
			return false;
	for (guint i = 0; claim && job->others && i < job->others->len; i++)
		if (claim->site == ((const struct site *)job->others->pdata[i])->address)
			return true;
	return !claim || claim->site == job->site->address;
}

bool shortcuts_is_emulated(struct binary *binary, uint64_t address)
{
	return binary->machine->uprobe_is_emulated &&
	       binary->machine->uprobe_is_emulated(binary_bytes_at(binary, address));
}

static bool is_cheap(struct binary *binary, const struct insn *insn)
{
	return shortcuts_is_emulated(binary, insn->address) && !placement_obstacle(binary, insn);
}

static bool is_in_frame(struct binary *binary, uint64_t at, const struct value *address)
{
	const struct machine *machine = binary->machine;
	const struct value *base = value_base(address);
	int64_t offset = value_offset(address);
	struct frame_rule rule;

	if (base->kind != VALUE_REGISTER || offset < -MAX_BELOW || offset > MAX_ABOVE)
		return false;
	return base->number == machine->stack_pointer ||
	       (base->number == machine->frame_pointer && unwind_frame_rule(binary, at, &rule) &&
		rule.reg == base->number && !rule.is_indirect);
}

/* Whether all that it writes to memory is below the stack pointer that `replay` has started with.
 */
static bool stores_only_below(const struct replay *replay, const struct machine *machine,
			      const struct effects *effects)
{
	for (unsigned i = 0; i < effects->count; i++) {
		const struct value *to = effects->moves[i].to;
		g_autoptr(value) address =
			replay && to->kind == VALUE_LOAD ? replay_evaluate(replay, to->left) : NULL;

		if (to->kind == VALUE_LOAD &&
		    (!address || value_base(address)->kind != VALUE_REGISTER ||
		     value_base(address)->number != machine->stack_pointer ||
		     value_offset(address) > -(int64_t)to->size ||
		     value_offset(address) < -MAX_BELOW))
			return false;
	}
	return true;
}

/* `from_entry` is NULL unless it is of all that the function has done so far. */
static bool can_pass(struct binary *binary, const struct insn *insn,
		     const struct replay *from_entry)
{
	g_auto(effects) effects = { 0 };
	struct insn decoded;

	if (insn->flow != FLOW_NEXT || placement_obstacle(binary, insn) ||
	    !decode_effects(binary, insn->address, &decoded, &effects) || !effects.is_plain ||
	    !stores_only_below(from_entry, binary->machine, &effects))
		return false;
	return !effects.accessed || effects.accessed->kind == VALUE_ADDRESS ||
	       is_in_frame(binary, insn->address, effects.accessed);
}

/* Another thread may change any other memory than the stack before the instruction reads it. */
static bool is_unfit(const struct value *node, const void *data)
{
	const struct machine *machine = data;

	if (node->kind == VALUE_LOAD)
		return value_base(node->left)->kind != VALUE_REGISTER;
	if (node->kind == VALUE_REGISTER)
		return node->number >= SHORTCUT_REGISTERS ||
		       machine_vector(machine, node->number) >= 0;
	return node->kind == VALUE_INPUT || node->kind == VALUE_UNAVAILABLE;
}

static void clear_shortcut(void *data)
{
	struct shortcut *shortcut = data;

	g_clear_pointer(&shortcut->condition, value_unref);
	for (unsigned i = 0; i < SHORTCUT_REGISTERS; i++)
		g_clear_pointer(&shortcut->registers[i], value_unref);
}

/* Takes over `condition`. `replay` has gone from the site to the probe, or else the other way. */
static bool add_shortcut(struct job *job, const struct insn *probed, struct value *condition,
			 const struct replay *replay, enum direction direction)
{
	g_array_append_vals(job->found,
			    &((struct shortcut){ probed->address, .condition = condition }), 1);

	struct shortcut *added = &g_array_index(job->found, struct shortcut, job->found->len - 1);

	for (unsigned i = 0; i < SHORTCUT_REGISTERS; i++) {
		if (!(job->needed >> i & 1))
			continue;

		g_autoptr(value) own = value_register(i);
		g_autoptr(value) tree = direction == FORWARD ? replay_recover(replay, i)
							     : replay_evaluate(replay, own);

		if (value_any(tree, is_unfit, job->site->binary->machine))
			return false;
		added->registers[i] = value_equal(tree, own) ? NULL : g_steal_pointer(&tree);
	}
	return direction == FORWARD || job->found->len <= MAX_WAYS;
}

/* Other code may jump into the middle of assembly, and of what has no debug info to say. */
static bool is_compiled(struct function *function)
{
	return function->root && !function_is_assembly(function);
}

static bool may_be_computed(const struct job *job, guint position)
{
	bool *is_target = g_hash_table_lookup(job->all->computed_targets, job->function);

	if (!is_target) {
		is_target = references_computed_targets(job->function);
		g_hash_table_insert(job->all->computed_targets, job->function, is_target);
	}
	return is_target[position];
}

/*
 * The graph lacks the ways by which the unwinder comes to a landing pad. But the code there makes a
 * call before it can return, so the instructions just before a return have none.
 */
static bool has_unknown_ways(const struct job *job, guint position)
{
	return !is_compiled(job->function) ||
	       (cfg_insn(job->code, position)->flow != FLOW_RETURN &&
		elffile_section(job->site->binary->file, ".gcc_except_table"));
}

static bool go_forward(struct job *job, guint position)
{
	struct binary *binary = job->site->binary;
	bool is_entry = cfg_insn(job->code, position)->address == job->function->entry;
	g_autoptr(replay) replay = replay_new(binary);
	struct insn decoded;

	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		const struct insn *insn = cfg_insn(job->code, position++);

		if (position == cfg_count(job->code) || !cfg_only_falls_into(job->code, position) ||
		    (!is_entry && may_be_computed(job, position)) ||
		    !can_pass(binary, insn, is_entry ? replay : NULL) ||
		    !replay_step(replay, insn->address, &decoded))
			return false;

		const struct insn *next = cfg_insn(job->code, position);

		if (!is_free(job, next) || next->address == job->function->entry ||
		    (!is_compiled(job->function) &&
		     callers_may_jump_into(job->function, next->address)))
			return false;
		g_array_append_val(job->passed, position);
		if (is_cheap(binary, next))
			return add_shortcut(job, next, NULL, replay, FORWARD);
	}
	return false;
}

static enum visit find_node(guint node, guint from G_GNUC_UNUSED, void *wanted)
{
	return node == *(const guint *)wanted ? VISIT_FINISH : VISIT_GO_ON;
}

static enum visit find_other_return(guint node, guint from G_GNUC_UNUSED, void *data)
{
	const struct job *job = data;
	const struct insn *insn = cfg_insn(job->code, node);

	if (insn->address != job->site->address &&
	    (insn->flow == FLOW_RETURN || cfg_leaves(job->code, node)))
		return VISIT_FINISH;
	return VISIT_GO_ON;
}

/*
 * A probe in a loop fires for each turn. And compilers have the likely way fall through, so where
 * the jump leads to the site, most calls would pay for this probe as well as for their own return.
 */
static bool is_worth_probing(struct job *job, guint branch, bool is_taken)
{
	const struct claim *claim = claim_on(job, cfg_insn(job->code, branch));

	if (claim)
		return claim->is_branch;
	if (cfg_walk(job->code, branch, FORWARD, find_node, &branch) ||
	    (is_taken && cfg_walk(job->code, branch, FORWARD, find_other_return, job)))
		return false;
	for (guint i = 0; i < job->found->len; i++)
		if (g_array_index(job->found, struct shortcut, i).address ==
		    cfg_insn(job->code, branch)->address)
			return true;
	return GPOINTER_TO_UINT(g_hash_table_lookup(job->all->branches, job->function)) +
		       ++job->new_branches <=
	       MAX_BRANCHES;
}

/* The probe goes on `position`, from where control takes the first `length` of the path. */
static bool end_way(struct job *job, guint position, guint next, unsigned length)
{
	struct binary *binary = job->site->binary;
	const struct insn *insn = cfg_insn(job->code, position);
	bool is_taken = insn->target == cfg_insn(job->code, next)->address;
	g_autoptr(replay) replay = replay_new(binary);
	g_autoptr(value) condition = NULL;
	struct insn decoded;

	if (insn->flow == FLOW_BRANCH) {
		if (!binary->machine->branch_condition ||
		    insn->target == insn->address + insn->size ||
		    !is_worth_probing(job, position, is_taken))
			return false;
		condition = value_operate(
			OP_XOR,
			binary->machine->branch_condition(binary_bytes_at(binary, insn->address)),
			value_constant(!is_taken));
	} else if (!is_free(job, insn) || (insn->flow != FLOW_JUMP && !insn->is_padding)) {
		return false;
	}
	g_array_append_val(job->passed, position);
	while (length--)
		if (!replay_step(replay, cfg_insn(job->code, job->path[length])->address, &decoded))
			return false;
	return add_shortcut(job, insn, g_steal_pointer(&condition), replay, BACKWARD);
}

/* Whether each way to `position` has a place. From there, `length` instructions lead to the site.
 */
static bool go_back(struct job *job, guint position, unsigned length)
{
	struct binary *binary = job->site->binary;
	struct edges before = cfg_predecessors(job->code, position);

	if (cfg_insn(job->code, position)->address == job->function->entry ||
	    may_be_computed(job, position))
		return false;
	for (guint i = 0; i < before.count; i++) {
		const struct insn *insn = cfg_insn(job->code, before.to[i]);

		if (is_cheap(binary, insn)) {
			if (!end_way(job, before.to[i], position, length))
				return false;
			continue;
		}
		if (length == MAX_STEPS || !is_free(job, insn) || !can_pass(binary, insn, NULL))
			return false;
		job->path[length] = before.to[i];
		g_array_append_val(job->passed, before.to[i]);
		if (!go_back(job, before.to[i], length + 1))
			return false;
	}
	return before.count;
}

static void settle(struct job *job, enum direction direction)
{
	GHashTable *branches = job->all->branches;

	for (guint i = 0; i < job->passed->len; i++) {
		const struct insn *insn = cfg_insn(job->code, g_array_index(job->passed, guint, i));

		add_claim(job->all,
			  (struct claim){ job->site->binary, insn->address, job->site->address,
					  insn->flow == FLOW_BRANCH && direction == BACKWARD });
	}
	g_hash_table_insert(
		branches, job->function,
		GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(branches, job->function)) +
				 job->new_branches));
}

static bool try_direction(struct job *job, guint position, enum direction direction)
{
	g_array_set_size(job->found, 0);
	g_array_set_size(job->passed, 0);
	job->new_branches = 0;
	if ((job->site->address != job->function->entry || direction == BACKWARD) &&
	    has_unknown_ways(job, position))
		return false;
	if (direction == FORWARD ? !go_forward(job, position) : !go_back(job, position, 0))
		return false;
	settle(job, direction);
	return true;
}

/* The probe is in the caller's frame, and the site has the return address of `call` below that. */
static void stand_in_caller(struct shortcut *shortcut, const struct machine *machine,
			    const struct insn *call)
{
	shortcut->return_address = call->address + call->size;
	shortcut->registers[machine->stack_pointer] =
		value_add(value_register(machine->stack_pointer), -(int64_t)machine->word_size);
}

static void claim_found(const struct job *job)
{
	for (guint i = 0; i < job->found->len; i++)
		add_claim(job->all,
			  (struct claim){ job->site->binary,
					  g_array_index(job->found, struct shortcut, i).address,
					  job->site->address, false });
}

static bool go_to_callers(struct job *job)
{
	struct binary *binary = job->site->binary;
	g_autoptr(GArray) callers = job->site->address == job->function->entry
					    ? references_all_callers(job->function, MAX_CALLERS)
					    : NULL;

	g_array_set_size(job->found, 0);
	for (guint i = 0; callers && i < callers->len; i++) {
		struct caller caller = g_array_index(callers, struct caller, i);
		const struct insn *insn = cfg_insn(function_cfg(caller.function), caller.position);
		struct shortcut shortcut = { .address = insn->address };

		if (insn->flow == FLOW_BRANCH || !is_cheap(binary, insn) || !is_free(job, insn))
			return false;
		if (insn->flow == FLOW_CALL)
			stand_in_caller(&shortcut, binary->machine, insn);
		g_array_append_val(job->found, shortcut);
	}
	claim_found(job);
	return job->found->len;
}

GArray *shortcuts_find(struct shortcuts *all, const struct site *site, uint32_t needed,
		       bool may_be_late)
{
	struct binary *binary = site->binary;
	const struct machine *machine = binary->machine;

	/* An offset means that very instruction, and a marker is a nop. */
	if (binary->kind != BINARY_USER || !machine->uprobe_is_emulated ||
	    site->role == SITE_OFFSET || site->role == SITE_MARKER || site->role == SITE_RETURN ||
	    site->is_unplaced || shortcuts_is_emulated(binary, site->address))
		return NULL;

	struct function *function = site->function && function_holds(site->function, site->address)
					    ? site->function
					    : function_at(binary, site->address);
	struct cfg *code = function ? function_cfg(function) : NULL;
	int position = code ? cfg_find(code, site->address) : -1;
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct shortcut));
	g_autoptr(GArray) passed = g_array_new(false, false, sizeof(guint));
	struct job job = { all, site, needed, function, code, found, .passed = passed };

	g_array_set_clear_func(found, clear_shortcut);
	return position >= 0 && ((may_be_late && try_direction(&job, position, FORWARD)) ||
				 try_direction(&job, position, BACKWARD) || go_to_callers(&job))
		       ? g_steal_pointer(&found)
		       : NULL;
}

static struct shortcut *last_found(const struct job *job)
{
	return &g_array_index(job->found, struct shortcut, job->found->len - 1);
}

/*
 * Has the job go on in the caller. False unless all the ways to the landing are known. The unwinder
 * comes only to code that the entry does not lead to.
 */
static bool enter_caller(struct job *job, struct caller call)
{
	job->function = call.function;
	job->code = function_cfg(call.function);

	guint entry = cfg_find(job->code, call.function->entry);

	return is_compiled(call.function) && cfg_successors(job->code, call.position).count &&
	       !may_be_computed(job, call.position + 1) &&
	       cfg_insn(job->code, call.position + 1)->address != call.function->entry &&
	       (call.position == entry ||
		cfg_walk(job->code, call.position, BACKWARD, find_node, &entry));
}

static bool add_bypasses(struct job *job, const struct leading_call *leading)
{
	struct binary *binary = job->site->binary;

	if (!enter_caller(job, leading->call))
		return false;

	struct edges ways = cfg_predecessors(job->code, leading->call.position + 1);

	for (guint i = 0; i < ways.count; i++) {
		const struct insn *way = cfg_insn(job->code, ways.to[i]);
		struct shortcut bypass = { way->address, .kind = SHORTCUT_BYPASS };

		if (ways.to[i] == leading->call.position && !leading->may_end_otherwise)
			continue;
		if (!is_cheap(binary, way) || !is_free(job, way))
			return false;
		if (way->flow == FLOW_BRANCH)
			bypass.condition = binary->machine->branch_condition(
				binary_bytes_at(binary, way->address));
		stand_in_caller(&bypass, binary->machine,
				cfg_insn(job->code, leading->call.position));
		g_array_append_val(job->found, bypass);
	}
	return true;
}

/* A result may lie in the caller's frame, so the probe stays where that stands. */
static bool add_landing(struct job *job, const struct leading_call *leading, GArray *passed)
{
	struct binary *binary = job->site->binary;
	guint position = leading->call.position + 1, before = job->found->len;

	job->function = leading->call.function;
	job->code = function_cfg(job->function);

	const struct insn *landing = cfg_insn(job->code, position);

	if (!is_free(job, landing))
		return false;
	g_array_set_size(job->passed, 0);
	if (is_cheap(binary, landing) || !go_forward(job, position) ||
	    last_found(job)->registers[binary->machine->stack_pointer]) {
		g_array_set_size(job->found, before);
		g_array_set_size(job->passed, 0);
		g_array_append_vals(job->found, &(struct shortcut){ .address = landing->address },
				    1);
		if (placement_obstacle(binary, landing) || landing->is_repeated)
			return false;
	}
	g_array_append_val(job->passed, position);
	for (guint i = 0; i < job->passed->len; i++)
		g_array_append_val(
			passed, cfg_insn(job->code, g_array_index(job->passed, guint, i))->address);
	if (leading->may_end_otherwise || !cfg_only_falls_into(job->code, position))
		last_found(job)->kind = SHORTCUT_SHARED;
	stand_in_caller(last_found(job), binary->machine, cfg_insn(job->code, position - 1));
	return true;
}

GArray *shortcuts_find_landings(struct shortcuts *all, const GPtrArray *sites, uint32_t needed,
				struct shortcuts_limits limits)
{
	const struct site *site = sites->pdata[0];
	const struct machine *machine = site->binary->machine;
	/* On i386 a callee may pop its arguments. */
	g_autoptr(GArray) calls = machine->pushes_return_address &&
						  machine->word_size == sizeof(uint64_t) &&
						  !(return_hazards_within(site->function) &
						    (HAZARD_SWITCHES_STACK | HAZARD_READS_RETURN))
					  ? references_leading_calls(site->function, MAX_CALLERS)
					  : NULL;
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct shortcut));
	g_autoptr(GArray) positions = g_array_new(false, false, sizeof(guint));
	g_autoptr(GArray) passed = g_array_new(false, false, sizeof(uint64_t));
	struct job job = { all,
			   site,
			   needed | 1U << machine->stack_pointer,
			   .found = found,
			   .passed = positions,
			   .others = sites };
	unsigned stepped = 0;

	g_array_set_clear_func(found, clear_shortcut);
	for (guint i = 0; calls && i < calls->len; i++)
		if (!add_bypasses(&job, &g_array_index(calls, struct leading_call, i)) ||
		    found->len > limits.bypasses)
			return NULL;
	for (guint i = 0; calls && i < calls->len; i++) {
		if (!add_landing(&job, &g_array_index(calls, struct leading_call, i), passed))
			return NULL;
		stepped += !shortcuts_is_emulated(site->binary, last_found(&job)->address);
	}
	if (!calls || stepped >= limits.stepped * calls->len)
		return NULL;
	claim_found(&job);
	for (guint i = 0; i < passed->len; i++)
		add_claim(all, (struct claim){ site->binary, g_array_index(passed, uint64_t, i),
					       site->address, false });
	return g_steal_pointer(&found);
}
