/* The simulator and the interpreter, on cases that can be worked out by hand. */
#include "util/analysis/goal/test/text.h"
#include "util/analysis/simulate/interpret.h"
#include "util/analysis/simulate/simulate.h"

TestSuite(model, .timeout = TIME_LIMIT);

static uint64_t time_of(struct fisched_job *job, const struct fisched_loggops *model)
{
	uint64_t time;

	cr_assert_eq(fisched_job_simulate(job, model, &time), 0);
	fisched_job_free(job);
	return time;
}

static struct fisched_job *broadcast(uint32_t ranks, uint64_t len, bool binomial)
{
	struct fisched_job *job;

	cr_assert_eq(job_create(ranks, &job), 0);
	for (uint32_t to = 1; to < ranks; to++)
		job_add_op(job, &(struct job_op){ .op = { .kind = FISCHED_RECV,
							  .len = len,
							  .peer = FISCHED_ANY_RANK },
						  .rank = to });
	for (uint32_t to = 1; to < ranks; to++) {
		uint32_t from = binomial ? to - (1U << (31 - __builtin_clz(to))) : 0;
		int send = job_add_op(
			job,
			&(struct job_op){ .op = { .kind = FISCHED_SEND, .len = len, .peer = to },
					  .rank = from });

		if (from)
			job_add_edge(job, from - 1, send, 0);
	}
	cr_assert_eq(job_seal(job), 0);
	return job;
}

Test(model, the_times_of_loggopsim)
{
	cr_expect_eq(time_of(broadcast(2, 1, false), NULL), 5500);
	cr_expect_eq(time_of(broadcast(2, 1000, false), NULL), 11494);
	cr_expect_eq(time_of(broadcast(2, 100000, false), NULL), 605494);
	cr_expect_eq(time_of(broadcast(8, 1000, false), NULL), 53458);
	cr_expect_eq(time_of(broadcast(1024, 8, false), NULL), 1538542);
	cr_expect_eq(time_of(broadcast(1024, 8, true), NULL), 55420);
}

Test(model, resources_and_edges)
{
#define LATE "rank 1 {c: calc 9000;r: recv 11b from 0;r requires c}"
	static const struct {
		const char *blocks;
		uint64_t time;
	} cases[] = {
		{ "", 0 },
		{ "rank 0 {calc 5;calc 7}", 12 },
		{ "rank 0 {calc 5;calc 7 cpu 1}", 7 },
		{ "rank 0 {a: calc 5;b: calc 7 cpu 1;b requires a}", 12 },
		{ "rank 0 {a: calc 5;b: calc 7 cpu 1;b irequires a}", 7 },
		{ "rank 0 {send 0b to 1} rank 1 {recv 0b from 0}", 120 },
		/* o + 10 O to send, o + L under way, o + 10 G to receive. */
		{ "rank 0 {send 11b to 1} rank 1 {recv 11b from 0}", 145 },
		/* The second waits g + 10 G for its NIC, or o + 10 O for the CPU. */
		{ "rank 0 {send 11b to 1;send 11b to 2} rank 1 {recv 11b from 0} rank 2 {recv 11b "
		  "from 0}",
		  220 },
		{ "rank 0 {send 11b to 1;send 11b to 2 nic 1} rank 1 {recv 11b from 0} rank 2 "
		  "{recv 11b from 0}",
		  165 },
		/* Only above S does a sender wait for its receiver. */
		{ "rank 0 {s: send 11b to 1;c: calc 9500;c requires s}" LATE, 9520 },
		{ "rank 0 {s: send 12b to 1;c: calc 9500;c requires s}" LATE, 18500 },
	};
	const struct fisched_loggops model = { 100, 10, 50, 2.5, 1, 11 };

	for (size_t i = 0; i < countof(cases); i++) {
		char text[256];
		uint64_t time;

		snprintf(text, sizeof(text), "num_ranks 3;%s", cases[i].blocks);
		time = time_of(parse(text), &model);
		cr_expect_eq(time, cases[i].time, "%s: %ju", text, (uintmax_t)time);
	}
}

Test(model, hosts_share_a_card)
{
	static const struct {
		const char *blocks;
		uint64_t time;
	} cases[] = {
		/* Within a host: o + L under way, and o + 10 G to receive. */
		{ "rank 0 {send 11b to 1} rank 1 {recv 11b from 0}", 2 + 7 + 2 + 10 },
		{ "rank 0 {send 11b to 2} rank 2 {recv 11b from 0}", 145 },
		/* The second waits g + 10 G for the card, at either end, unless it has its own. */
		{ "rank 0 {send 11b to 2} rank 1 {send 11b to 4} rank 2 {recv 11b from 0} "
		  "rank 4 {recv 11b from 1}",
		  145 + 75 },
		{ "rank 0 {send 11b to 4} rank 2 {send 11b to 5} rank 4 {recv 11b from 0} "
		  "rank 5 {recv 11b from 2}",
		  145 + 75 },
		{ "rank 0 {send 11b to 2;recv 11b from 2} rank 2 {send 11b to 0;recv 11b from 0}",
		  145 },
		{ "rank 0 {copy 10b from a to b}", 3 + 5 },
	};
	const struct fisched_loggops model = { 100, 10, 50, 2.5, 1, 11 };
	const struct host_model hosts = { 2, { 7, 2, 3, 1, 0.5, 11 } };

	for (size_t i = 0; i < countof(cases); i++) {
		struct fisched_job *job;
		char text[256];
		uint64_t time;

		snprintf(text, sizeof(text), "num_ranks 6;%s", cases[i].blocks);
		job = parse(text);
		cr_assert_eq(job_simulate(job, &model, &hosts, NULL, &time), 0);
		cr_expect_eq(time, cases[i].time, "%s: %ju", text, (uintmax_t)time);
		fisched_job_free(job);
	}
}

Test(model, refusals)
{
	struct fisched_job *job = parse("num_ranks 1;rank 0 {recv 1b from 0}");
	uint64_t time;

	cr_expect_eq(fisched_job_simulate(job, NULL, &time), -FI_EINVAL);
	fisched_job_free(job);
	job = parse("num_ranks 1");
	cr_expect_eq(fisched_job_simulate(job, &(struct fisched_loggops){ .gap = -1 }, &time),
		     -FI_EINVAL);
	fisched_job_free(job);
}

Test(model, the_interpreter_moves_and_reduces)
{
	struct fisched_job *job =
		parse("num_ranks 2;rank 0 {s: send 8b to 1 buf a+8 op sum double};"
		      "rank 1 {r: recv 8b from 0 buf c with b;m: reduce 8b from b to c op prod "
		      "double;m requires r}");
	struct matching *matching;
	unsigned char **memory;
	double a, b = 5, c;

	cr_assert_eq(matching_create(job, &matching), 0);
	cr_assert_eq(job_memory_create(job, 1, &memory), 0);
	memcpy(&a, memory[1], sizeof(a));
	cr_expect(a >= -3 && a <= 3 && a == (int)a);
	memcpy(memory[3], &b, sizeof(b));
	cr_assert_eq(job_interpret(job, matching, memory), 0);
	memcpy(&c, memory[2], sizeof(c));
	cr_expect_eq(c, (a + b) * b);
	job_memory_free(memory);
	matching_free(matching);
	fisched_job_free(job);
}
