#include <stdarg.h>
#include <stdio.h>

#include "util/lib/base/log.h"
#include "util/lib/graph/extras.h"
#include "util/lib/pattern/member.h"

__attribute__((format(printf, 2, 0))) static void describe(struct member *member,
							   const char *format, va_list args)
{
	vsnprintf(member->error, sizeof(member->error), format, args);
	fisched_warn("pattern in space %u: %s", member->group.space, member->error);
}

int member_report(struct member *member, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(member, format, args);
	va_end(args);
	return err;
}

int member_fail(struct member *member, int err, const char *format, ...)
{
	struct fault *fault = &member->pending;
	va_list args;

	va_start(args, format);
	describe(member, format, args);
	va_end(args);
	if (!fault->err) {
		*fault = (struct fault){ .err = err, .rank = member->group.rank };
		snprintf(fault->text, sizeof(fault->text), "%s", member->error);
	}
	return err;
}

int member_no_memory(struct member *member)
{
	return member_fail(member, -FI_ENOMEM, "out of memory");
}

int member_check_rank(struct member *member, uint32_t rank)
{
	if (rank < member->group.size)
		return 0;
	return member_fail(member, -FI_EINVAL, "rank %d is out of range: there are %u ranks",
			   (int)rank, member->group.size);
}

int member_report_run(struct member *member, struct fid_sched *sched, int err)
{
	struct fi_sched_error error;
	uint32_t rank = 0;

	if (err != -FI_EAVAIL || fi_sched_query_error(sched, &error))
		return member_report(member, err, "a run failed: %s", fi_strerror(-err));
	while (rank < member->group.size && group_addr(&member->group, rank) != error.peer)
		rank++;
	if (rank == member->group.size)
		return member_report(member, -error.err, "%s", error.text);
	return member_report(member, -error.err, "a transfer with rank %u failed: %s", rank,
			     error.text);
}

static int check_lost(struct fi_context *command, void *member)
{
	(void)command;
	return ((const struct member *)member)->lost;
}

void member_guard(struct member *member, struct fisched_graph *graph)
{
	graph_call(graph, check_lost, member);
}

int member_plan(struct member *member, struct fisched_graph *graph, struct counter *counter,
		struct fisched_plan **plan)
{
	int ret = group_plan(&member->group, graph, NULL, plan);

	graph_clear(graph);
	if (!ret)
		ret = fi_sched_bind(fisched_plan_sched(*plan), &counter->cntr->fid, 0);
	if (ret)
		member_fail(member, ret, "a schedule could not be set up: %s", fi_strerror(-ret));
	return ret;
}

int counter_open(struct counter *counter, const struct member *member)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC };

	return fi_cntr_open(member->domain, &attr, &counter->cntr, NULL);
}

void counter_close(struct counter *counter)
{
	if (counter->cntr)
		fi_close(&counter->cntr->fid);
}
