/* Settings as people type them, and as scripts leave them. */
#include "base/settings.h"
#include "prov/sched/test/node.h"

#define PREFIX "FI_OFI_SCHED_"

static void start_clean(void)
{
	clearenv();
	load_provider();
}

TestSuite(settings, .init = start_clean, .timeout = 60);

static struct sched_settings accepted(const char *name, const char *text)
{
	struct sched_settings settings;

	setenv(name, text, 1);
	cr_expect_eq(sched_settings_read(&settings), 0, "%s=\"%s\" is refused", name, text);
	return settings;
}

/* The warning must name the setting, which it does in lower case and without the prefix. */
static struct sched_settings refused(const char *name, const char *text, const char *short_name)
{
	struct sched_settings settings;

	setenv(name, text, 1);
	cr_expect_eq(sched_settings_read(&settings), -FI_EINVAL, "%s=\"%s\" passes", name, text);
	cr_expect(has_warned(short_name), "%s=\"%s\" is not logged", name, text);
	return settings;
}

static void expect_defaults(struct sched_settings settings)
{
	cr_expect(settings.shm && settings.progress_thread);
	cr_expect_eq(CPU_COUNT(&settings.progress_affinity), 0);
	cr_expect_eq(settings.peer_timeout, 60 * SCHED_SECOND);
	cr_expect_eq(settings.stall_report, 0);
	cr_expect_null(settings.trace);
}

Test(settings, missing_or_empty_is_the_default)
{
	static const char *const names[] = { PREFIX "PROGRESS_AFFINITY", PREFIX "PEER_TIMEOUT",
					     PREFIX "STALL_REPORT", PREFIX "TRACE" };

	for (size_t i = 0; i < LENGTH(names); i++) {
		expect_defaults(accepted(names[i], ""));
		unsetenv(names[i]);
	}
}

Test(settings, switches)
{
	static const char *const off[] = { "0", "no", "off", "false", "No", "OFF", "False" };
	static const char *const on[] = { "1", "yes", "on", "true", "YES", "On", "TRUE" };
	static const char *const bad[] = { "2", "-1", "disable", "of" };

	for (size_t i = 0; i < LENGTH(off); i++) {
		cr_expect(!accepted(PREFIX "SHM", off[i]).shm, "%s", off[i]);
		cr_expect(!accepted(PREFIX "PROGRESS_THREAD", off[i]).progress_thread);
		cr_expect(accepted(PREFIX "SHM", on[i]).shm, "%s", on[i]);
		cr_expect(accepted(PREFIX "PROGRESS_THREAD", on[i]).progress_thread);
	}
	for (size_t i = 0; i < LENGTH(bad); i++)
		expect_defaults(refused(PREFIX "SHM", bad[i], "shm"));
}

Test(settings, seconds)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} good[] = { { "0", 0 },      { "5", 5000 },	   { "0.5", 500 },	 { ".25", 250 },
		     { "2.", 2000 },  { "010", 10000 },	   { "+3", 3000 },	 { "1e3", 1000000 },
		     { " 7 ", 7000 }, { "30\r\n", 30000 }, { "86400", 86400000 } };
	/* A unit or a decimal comma must not be read as far as it goes. */
	static const char *const bad[] = { "-1",    "5s",    "500ms", "2m",  "1,5",
					   "1 000", "never", "inf",   "nan", "1e30",
					   "\"5\"", "1.2.3", " " };

	for (size_t i = 0; i < LENGTH(good); i++) {
		cr_expect_eq(accepted(PREFIX "PEER_TIMEOUT", good[i].text).peer_timeout,
			     good[i].ms * SCHED_MS, "%s", good[i].text);
		cr_expect_eq(accepted(PREFIX "STALL_REPORT", good[i].text).stall_report,
			     good[i].ms * SCHED_MS, "%s", good[i].text);
	}
	unsetenv(PREFIX "STALL_REPORT");
	for (size_t i = 0; i < LENGTH(bad); i++)
		expect_defaults(refused(PREFIX "PEER_TIMEOUT", bad[i], "peer_timeout"));
}

Test(settings, cpu_lists)
{
	static const struct {
		const char *text;
		unsigned int mask;
	} good[] = { { "0", 0x1 },	 { "3", 0x8 },	  { "2,4-7", 0xf4 },
		     { "2, 4-7", 0xf4 }, { "5-5", 0x20 }, { "3,1,3", 0xa },
		     { "0-2,1-3", 0xf }, { " 1\n", 0x2 }, { "08,010", 0x500 } };
	static const char *const bad[] = { "-1",    "1-",    "7-4",
					   "1,",    ",1",    "1,,2",
					   "1 2",   "1;2",   "0x3",
					   "all",   "0-7:2", "1.5",
					   "1-2-3", "99999", "0-18446744073709551615" };

	for (size_t i = 0; i < LENGTH(good); i++) {
		cpu_set_t got =
			accepted(PREFIX "PROGRESS_AFFINITY", good[i].text).progress_affinity;
		cpu_set_t expected;

		CPU_ZERO(&expected);
		for (unsigned int cpu = 0; cpu < 16; cpu++) {
			if (good[i].mask >> cpu & 1)
				CPU_SET(cpu, &expected);
		}
		cr_expect(CPU_EQUAL(&got, &expected), "%s", good[i].text);
	}
	for (size_t i = 0; i < LENGTH(bad); i++)
		expect_defaults(refused(PREFIX "PROGRESS_AFFINITY", bad[i], "progress_affinity"));
}

Test(settings, a_bad_one_leaves_the_others_read)
{
	struct sched_settings settings;

	setenv(PREFIX "STALL_REPORT", "2", 1);
	setenv(PREFIX "TRACE", "my traces/run", 1);
	settings = refused(PREFIX "SHM", "maybe", "shm");
	cr_expect_eq(settings.stall_report, 2 * SCHED_SECOND);
	cr_expect_str_eq(settings.trace, "my traces/run");
}
