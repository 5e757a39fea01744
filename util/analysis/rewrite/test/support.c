#include "util/analysis/rewrite/test/support.h"
#include "util/analysis/check/check.h"
#include "util/analysis/detect/flow.h"
#include "util/analysis/simulate/interpret.h"

uint64_t simulated(const struct fisched_job *job)
{
	uint64_t time;

	cr_assert_eq(fisched_job_simulate(job, NULL, &time), 0);
	return time;
}

static unsigned char **interpreted(const struct fisched_job *job)
{
	struct matching *matching;
	unsigned char **memory;

	cr_assert_eq(matching_create(job, &matching), 0);
	cr_assert_eq(job_check(job, matching, stderr), 0);
	cr_assert_eq(job_memory_create(job, 1, &memory), 0);
	cr_assert_eq(job_interpret(job, matching, memory), 0);
	matching_free(matching);
	return memory;
}

static void assert_same_bytes(const struct fisched_job *old, const struct fisched_job *new)
{
	unsigned char **want = interpreted(old), **got = interpreted(new);

	for (uint32_t b = 1; b <= old->num_buffers; b++) {
		struct fisched_buffer_info was = old->buffers[b].info, now = new->buffers[b].info;

		if (is_scratch(old, b) || now.begin == now.end)
			continue;
		if (now.begin < was.begin || now.end > was.end ||
		    memcmp(want[b] + (now.begin - was.begin), got[b], now.end - now.begin))
			cr_assert_fail("%s of rank %u differs", job_buffer_name(old, b),
				       old->buffers[b].rank);
	}
	job_memory_free(want);
	job_memory_free(got);
}

/* So that a byte which the new job fails to touch is compared too. */
static void widen_buffers(const struct fisched_job *old, struct fisched_job *new)
{
	for (uint32_t b = 1; b <= old->num_buffers; b++) {
		struct fisched_buffer_info was = old->buffers[b].info, *now = &new->buffers[b].info;

		if (now->begin == now->end || (now->begin >= was.begin && now->end <= was.end))
			*now = was;
	}
}

int optimize_soundly(const struct fisched_job *job, uint32_t flags, const char **notes,
		     struct fisched_job **result)
{
	struct fisched_job *new;
	int ret = job_optimize(job, NULL, flags, capture(), &new);
	const char *text = captured();

	cr_assert_geq(ret, 0, "error %d: %s", ret, text);
	cr_assert_leq(simulated(new), simulated(job), "%s", text);
	widen_buffers(job, new);
	assert_same_bytes(job, new);
	if (notes)
		*notes = text;
	if (result)
		*result = new;
	else
		fisched_job_free(new);
	return ret;
}
