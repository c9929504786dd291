/* A line of text or of JSON for each hit. */
#pragma once

#include "probe/view/view.h"

struct view *lines_new(enum syntax syntax);

/* The parts that other views share. */
/* Makes all times dates. `now` is on the clock of the hits. */
void lines_use_wall_clock(uint64_t now);
void lines_append_time(GString *out, uint64_t time);
/* `TIME COMM-TID` */
void lines_append_origin(GString *out, const struct record *record);
void lines_add_time(json_object *object, uint64_t time);
/* time, comm and pid; and then tid and tgid. */
void lines_add_origin(json_object *object, const struct record *record);
void lines_add_thread(json_object *object, const struct record *record);
/* The names of the fields that are cut, if any are. */
void lines_add_cut(json_object *object, const GArray *fields);
