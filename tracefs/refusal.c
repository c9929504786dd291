#include "tracefs/refusal.h"

GQuark refusal_quark(void)
{
	return g_quark_from_static_string("probe-refusal");
}
