/*
 * Makes one trace of its subjects, before their hidden fields are typed: says what spans are paired
 * by, and gives each hit the fields that it gets from others.
 */
#pragma once

#include "probe/capture/subjects.h"

/*
 * `subjects` may have calls, to which all others are then confined; and `is_pending`. Without spans
 * the second is of the calls of the %return specs.
 */
bool arrangement_make(struct subjects *subjects, const struct query *query, GError **error);
