/* Which kernel versions have which quirk. */
#include "tracefs/features.h"

static void test_quirks(void)
{
	static const struct {
		const char *release, *build;
		bool few_loads, offset_twice;
	} kernels[] = {
		{ "4.19.0-27-amd64", "#1 SMP Debian 4.19.316-1 (2024-06-25)", false, false },
		{ "5.10.0-32-cloud-amd64", "#1 SMP Debian 5.10.223-1 (2024-08-10)", false, true },
		{ "6.1.0-40-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.153-1", false, true },
		{ "6.1.0-59-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.195-1", false, false },
		{ "6.12.96", "#1 SMP", false, true },
		{ "6.12.97", "#1 SMP", false, false },
		{ "6.18.15+deb13-amd64", "#1 SMP Debian 6.18.15-1~bpo13+1", false, true },
		{ "7.2.6+deb13-amd64", "#1 SMP Debian 7.2.6-1~bpo13+1", false, false },
		{ "7.3-rc1", "#1 SMP", true, false },
		{ "10.0.1", "#1 SMP built on Debian 6.1", true, false },
		{ "", "", false, false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++) {
		const char *release = kernels[i].release, *build = kernels[i].build;

		if (features_version_has_quirk(release, build, QUIRK_FEW_LOADS) !=
			    kernels[i].few_loads ||
		    features_version_has_quirk(release, build, QUIRK_FILE_OFFSET_TWICE) !=
			    kernels[i].offset_twice)
			g_test_fail_printf("wrong for '%s'", release);
	}
}

static void test_a_quirk_with_a_backport(void)
{
	static const char *const with[] = { "6.11.0-29-generic", "6.12.0-55.el10", "6.12.13",
					    "6.13.1" };
	static const char *const without[] = { "6.10.14", "6.12.14", "6.12.38+deb13-amd64",
					       "6.14.0" };

	for (size_t i = 0; i < G_N_ELEMENTS(with); i++) {
		g_assert_true(features_version_has_quirk(with[i], "", QUIRK_RETURN_MEETS_SECCOMP));
		g_assert_false(
			features_version_has_quirk(without[i], "", QUIRK_RETURN_MEETS_SECCOMP));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/features/quirks", test_quirks);
	g_test_add_func("/features/a-quirk-with-a-backport", test_a_quirk_with_a_backport);
	return g_test_run();
}
