/* The notes that probe itself keeps of calls under way. */
#include "probe/capture/notes.h"

static const struct note makes = { NOTE_MAKE, 1, 0, -1, -1, NOTE_IN_PROCESS, 0 };
static const struct note reads = { NOTE_READ, 1, 0, -1, -1, NOTE_IN_PROCESS, 0 };
static const struct note takes = { NOTE_TAKE, 1, 0, -1, -1, NOTE_IN_PROCESS, 0 };

struct place {
	int tgid, tid;
	uint64_t position, stretch;
};

/* Returns the number that was kept, or -1. */
static int64_t pass(struct notes *notes, const struct note *note, struct place place,
		    int64_t number)
{
	struct capture entry = { .kept = { .count = 1, .reads = { 1 } } };
	struct reading readings[] = { { true, .number = place.position },
				      { true, .number = number } };
	struct noted_hit noted = { &(struct record){ .pid = place.tid, .tgid = place.tgid },
				   readings, place.stretch };

	if (note->action == NOTE_MAKE) {
		notes_make(notes, note, &noted, &entry, NULL);
		return number;
	}

	const struct entry_note *found = notes_find(notes, note, &noted);

	return found ? (int64_t)found->kept[0].number : -1;
}

static void test_finding(void)
{
	struct notes *notes = notes_new();

	pass(notes, &makes, (struct place){ 10, 10, 0x1000, 0 }, 1);
	pass(notes, &makes, (struct place){ 10, 10, 0x1000, 0 }, 2);
	g_assert_cmpint(pass(notes, &takes, (struct place){ 11, 11, 0x1000, 0 }, 0), ==, -1);
	g_assert_cmpint(pass(notes, &takes, (struct place){ 10, 10, 0x1008, 0 }, 0), ==, -1);
	g_assert_cmpint(pass(notes, &reads, (struct place){ 10, 10, 0x1000, 0 }, 0), ==, 2);
	g_assert_cmpint(pass(notes, &takes, (struct place){ 10, 12, 0x1000, 0 }, 0), ==, 2);
	g_assert_cmpint(pass(notes, &takes, (struct place){ 10, 10, 0x1000, 0 }, 0), ==, -1);
	notes_free(notes);
}

static void test_after_a_loss(void)
{
	struct notes *notes = notes_new();

	pass(notes, &makes, (struct place){ 10, 10, 0x1000, 0 }, 1);
	g_assert_cmpint(pass(notes, &takes, (struct place){ 10, 10, 0x1000, 2 }, 0), ==, -1);
	notes_free(notes);
}

static void test_calls_that_never_return(void)
{
	struct notes *notes = notes_new();
	const unsigned calls = 3 * NOTE_MAX_PENDING + 7;
	unsigned found = 0;

	for (unsigned i = 0; i < calls; i++)
		pass(notes, &makes, (struct place){ 10, 10, 16ULL * i, 0 }, i);
	for (unsigned i = 0; i < calls; i++) {
		int64_t number = pass(notes, &takes, (struct place){ 10, 10, 16ULL * i, 0 }, 0);

		g_assert_true(number == i || (number < 0 && i < calls - NOTE_MAX_PENDING));
		found += number >= 0;
	}
	g_assert_cmpuint(found, <=, 2ULL * NOTE_MAX_PENDING);
	notes_free(notes);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/notes/finding", test_finding);
	g_test_add_func("/notes/after-a-loss", test_after_a_loss);
	g_test_add_func("/notes/calls-that-never-return", test_calls_that_never_return);
	return g_test_run();
}
