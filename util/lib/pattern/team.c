#include <stdarg.h>
#include <stdio.h>

#include "util/lib/base/log.h"
#include "util/lib/pattern/team.h"

__attribute__((format(printf, 2, 0))) static void describe(struct team *team, const char *format,
							   va_list args)
{
	vsnprintf(team->error, sizeof(team->error), format, args);
	fisched_warn("pattern in space %u: %s", team->space, team->error);
}

int team_report(struct team *team, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(team, format, args);
	va_end(args);
	return err;
}

int team_fail(struct team *team, int err, const char *format, ...)
{
	struct fault *fault = &team->pending;
	va_list args;

	va_start(args, format);
	describe(team, format, args);
	va_end(args);
	if (!fault->err) {
		*fault = (struct fault){ .err = err, .rank = team->rank };
		snprintf(fault->text, sizeof(fault->text), "%.*s", (int)sizeof(fault->text) - 1,
			 team->error);
	}
	return err;
}

int team_no_memory(struct team *team)
{
	return team_fail(team, -FI_ENOMEM, "out of memory");
}

int team_check_rank(struct team *team, uint32_t rank)
{
	if (rank < team->size)
		return 0;
	return team_fail(team, -FI_EINVAL, "rank %d is out of range: there are %u ranks", (int)rank,
			 team->size);
}

int team_report_run(struct team *team, struct fid_sched *sched, int err)
{
	struct fi_sched_error error;
	uint32_t rank = 0;

	if (err != -FI_EAVAIL || fi_sched_query_error(sched, &error))
		return team_report(team, err, "a run failed: %s", fi_strerror(-err));
	while (rank < team->size && team_addr(team, rank) != error.peer)
		rank++;
	if (rank == team->size)
		return team_report(team, -error.err, "%s", error.text);
	return team_report(team, -error.err, "a transfer with rank %u failed: %s", rank,
			   error.text);
}

int counter_open(struct counter *counter, const struct team *team)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC };

	return fi_cntr_open(team->domain, &attr, &counter->cntr, NULL);
}

void counter_close(struct counter *counter)
{
	if (counter->cntr)
		fi_close(&counter->cntr->fid);
}
