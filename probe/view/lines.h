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
/* A hit's JSON opens with time, comm and pid; has tid and tgid; and closes with exact. */
void lines_begin_json(GString *out, const struct record *record);
void lines_write_thread(GString *out, const struct record *record);
void lines_end_json(GString *out, struct exactness exactness);
/* The names of the fields that are cut, or NULL if none is. */
json_object *lines_cut_names(const GArray *fields);
