/* Collects the few names that are closest to one that was not found. */
#pragma once

#include <glib.h>

struct closest;

struct closest *closest_new(const char *typed);
/* For the last part of a name. `scope`, such as `Cart::`, is borrowed. */
struct closest *closest_new_within(const char *scope, const char *typed);
void closest_offer(struct closest *closest, const char *name);
/* Adds "did you mean ...?" to the error if any name was close, and frees `closest`. */
void closest_hint(struct closest *closest, GError **error);
