#include "base/settings.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

#define DEFAULT_PEER_TIMEOUT 60
#define DEFAULT_RMA_FROM 65536
#define MAX_SECONDS 1e9

void sched_settings_define(void)
{
	fi_param_define(&sched_prov, "shm", FI_PARAM_BOOL,
			"Use shared memory, not the core provider, for peers on this host "
			"(default: yes)");
	fi_param_define(&sched_prov, "progress_thread", FI_PARAM_BOOL,
			"Run schedules in the background.  Without the thread, they move only "
			"inside CQ and counter calls (default: yes)");
	fi_param_define(&sched_prov, "progress_affinity", FI_PARAM_STRING,
			"CPUs for the progress thread, such as 3 or 2,4-7 (default: those of the "
			"thread that opens the domain)");
	fi_param_define(&sched_prov, "peer_timeout", FI_PARAM_STRING,
			"Seconds after which a peer that answers no probe is lost, or 0 for never "
			"(default: %d)",
			DEFAULT_PEER_TIMEOUT);
	fi_param_define(&sched_prov, "rma_from", FI_PARAM_STRING,
			"Bytes from which a message over an RDMA core is read by its receiver, "
			"not copied (default: %d)",
			DEFAULT_RMA_FROM);
	fi_param_define(&sched_prov, "stall_report", FI_PARAM_STRING,
			"Log the unfinished commands of a run that has made no progress for this "
			"many seconds (default: 0, never)");
	fi_param_define(&sched_prov, "trace", FI_PARAM_STRING,
			"Write a trace of runs, which Perfetto opens, to a file whose path starts "
			"with this (default: none)");
}

/* NULL if the setting is missing or empty. */
static const char *read_text(const char *name)
{
	char *text = NULL;

	fi_param_get_str(&sched_prov, name, &text);
	return text && *text ? text : NULL;
}

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool read_switch(const char *name, bool *on)
{
	int value = 1;
	int ret = fi_param_get_bool(&sched_prov, name, &value);
	bool valid = ret == -FI_ENODATA || (!ret && value >= 0);

	*on = !valid || value;
	if (!valid)
		sched_warn(FI_LOG_CORE, "the setting %s takes 0 or 1", name);
	return valid;
}

bool sched_settings_want_thread(void)
{
	int value = 1;

	return fi_param_get_bool(&sched_prov, "progress_thread", &value) || value;
}

static bool read_seconds(const char *name, uint64_t *time)
{
	const char *text = read_text(name);
	double seconds;
	char *end;

	if (!text)
		return true;
	/* With a decimal point, whatever the program's locale.  This one is never allocated. */
	seconds = strtod_l(text, &end, newlocale(LC_ALL_MASK, "C", NULL));
	if (end == text || *skip_space(end) || !(seconds >= 0 && seconds <= MAX_SECONDS)) {
		sched_warn(FI_LOG_CORE, "the setting %s takes a number of seconds, not \"%s\"",
			   name, text);
		return false;
	}
	*time = (uint64_t)(seconds * (double)SCHED_SECOND);
	return true;
}

/* libfabric would read "64k" as 64. */
static bool read_bytes(const char *name, size_t *bytes)
{
	const char *text = read_text(name);
	long long value;
	char *end;

	if (!text)
		return true;
	value = strtoll(text, &end, 10);
	if (end == text || *skip_space(end) || value < 0) {
		sched_warn(FI_LOG_CORE, "the setting %s takes a number of bytes, not \"%s\"", name,
			   text);
		return false;
	}
	*bytes = (size_t)value;
	return true;
}

static bool parse_cpus(const char *text, cpu_set_t *cpus)
{
	for (;; text++) {
		char *end;
		unsigned long first = strtoul(text, &end, 10);
		unsigned long last = first;

		if (end != text && *end == '-') {
			text = end + 1;
			last = strtoul(text, &end, 10);
		}
		if (end == text || first > last || last >= CPU_SETSIZE)
			return false;
		while (first <= last)
			CPU_SET(first++, cpus);
		text = skip_space(end);
		if (*text != ',')
			return !*text;
	}
}

static bool read_cpus(const char *name, cpu_set_t *cpus)
{
	const char *text = read_text(name);

	if (!text || parse_cpus(text, cpus))
		return true;
	CPU_ZERO(cpus);
	sched_warn(FI_LOG_CORE, "the setting %s takes a CPU list such as 2,4-7, not \"%s\"", name,
		   text);
	return false;
}

int sched_settings_read(struct sched_settings *settings)
{
	bool valid = true;

	*settings = (struct sched_settings){
		.peer_timeout = DEFAULT_PEER_TIMEOUT * SCHED_SECOND,
		.peer_timeout_is_set = read_text("peer_timeout"),
		.rma_from = DEFAULT_RMA_FROM,
		.trace = read_text("trace"),
		.log_frames = fi_log_enabled(&sched_prov, FI_LOG_DEBUG, FI_LOG_EP_DATA),
	};
	valid &= read_switch("shm", &settings->shm);
	valid &= read_switch("progress_thread", &settings->progress_thread);
	valid &= read_cpus("progress_affinity", &settings->progress_affinity);
	valid &= read_seconds("peer_timeout", &settings->peer_timeout);
	valid &= read_seconds("stall_report", &settings->stall_report);
	valid &= read_bytes("rma_from", &settings->rma_from);
	return valid ? 0 : -FI_EINVAL;
}
