/* One event as a JSON object, as plans and the state both hold it. */
#pragma once

#include "probe/base/jsonread.h"
#include "probe/plan/plan.h"

enum eventjson_form {
	EVENTJSON_PLAN, /* valid UTF-8, and nothing that holds only on this machine */
	EVENTJSON_LISTING, /* the same, with the event's state */
	EVENTJSON_STATE, /* every byte as it is, with the file's identity */
};

void eventjson_write(json_object *object, const struct plan_event *event, enum eventjson_form form);
/* Always returns an event, which is whole only if the reader has no fault. */
struct plan_event *eventjson_read(struct jsonread *reader, json_object *object,
				  enum eventjson_form form);

/* Adds text that need not be UTF-8; json-c passes it through, both ways. */
void eventjson_add_bytes(json_object *object, const char *key, const char *text);
/* The member "definition"; NULL after a fault. */
struct event_def *eventjson_read_definition(struct jsonread *reader, json_object *object);
const char *eventjson_kind_name(enum event_kind kind);
