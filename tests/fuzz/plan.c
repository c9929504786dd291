/* What --import reads. Every definition in an accepted plan passes the checks. */
#include "probe/plan/planfile.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) events = planfile_parse((const char *)data, size, NULL);

	if (!events)
		return 0;
	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];

		for (guint j = 0; j < event->sites->len; j++) {
			const struct plan_site *site = event->sites->pdata[j];

			g_assert_true(definition_check(site->def, NULL));
		}
	}
	json_object_put(planfile_format(events, false));
	return 0;
}
