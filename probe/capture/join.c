#include "probe/capture/join.h"

bool join_hit(struct join *join, const struct capture *capture, const struct noted_hit *hit,
	      struct decoder_source *source)
{
	struct notes *notes = join->notes;
	bool are_noted_in_kernel = join->are_noted_in_kernel;
	struct note call = capture->notes.call;
	int witness = capture->notes.gate ? -1 : capture->notes.witness;

	if (!are_noted_in_kernel && !notes_watch_tail_call(notes, &capture->notes, hit))
		return false;
	/* The landing will need the note. */
	if (call.action && capture_claim(capture, hit->readings))
		call.action = NOTE_READ;

	bool is_noted_here =
		are_noted_in_kernel ? capture_borrows(capture) : capture->entry != NULL;
	const struct entry_note *entry =
		call.action && is_noted_here ? notes_find(notes, &call, hit) : NULL;

	if (capture->notes.counts_calls && !are_noted_in_kernel)
		join->open_calls += call.action == NOTE_MAKE ? 1 : -(entry != NULL);
	if (entry && witness >= 0 &&
	    !note_witness_agrees(entry->kept[0].number, hit->readings[witness].number))
		entry = NULL;
	/* The first look was only for the position. */
	if (entry && !are_noted_in_kernel) {
		capture->entry->kept.readings = entry->kept;
		capture->reader->unpack(capture->reader, hit->record, hit->readings);
		capture->entry->kept.readings = NULL;
	}
	source->lent = entry ? entry->fields : NULL;
	if (call.action != NOTE_MAKE)
		return true;

	g_autoptr(GArray) lent = decoder_read_all(capture->lent, source);

	if (!are_noted_in_kernel || !capture->notes.gate)
		notes_make(notes, &call, hit, capture, lent);
	return capture->notes.gate;
}
