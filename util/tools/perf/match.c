/*
 * The cost of matching among many posted receives.  The ranks form a ring: each
 * posts receives under tags 0 to N - 1, then sends to them in a shuffled order.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "perf.h"

/* One node of commands, each of which moves the word that its tag indexes. */
struct side {
	uint64_t *words;
	struct fi_context *commands;
	struct fid_sched *sched;
};

struct match {
	uint32_t count;
	uint64_t first_word; /* of this round; no word is ever sent twice */
	struct side recvs;
	struct side sends;
};

static void create_side(struct perf *perf, struct side *side, const uint32_t *tags, uint32_t count,
			bool sends)
{
	struct launch_job *job = perf->job;
	int peer = (launch_rank(job) + (sends ? 1 : launch_size(job) - 1)) % launch_size(job);
	struct fi_sched_ops node = { .num_ops = count };

	side->words = launch_calloc(job, count, sizeof(*side->words));
	side->commands = launch_calloc(job, count, sizeof(*side->commands));
	for (uint32_t i = 0; i < count; i++) {
		struct iovec iov = { &side->words[tags[i]], sizeof(*side->words) };
		struct fi_msg_tagged msg = {
			.msg_iov = &iov,
			.iov_count = 1,
			.addr = perf->fab.addr[peer],
			.tag = tags[i],
			.context = &side->commands[i],
		};

		if (sends)
			LAUNCH_MUST(job, fi_tsendmsg(perf->fab.ep, &msg, FI_SCHEDULE));
		else
			LAUNCH_MUST(job, fi_trecvmsg(perf->fab.ep, &msg, FI_SCHEDULE));
	}

	node.ops = side->commands;
	LAUNCH_MUST(job, fi_sched_open(perf->fab.ep, &side->sched, NULL));
	LAUNCH_MUST(job, fi_sched_bind(side->sched, &perf->cntr->fid, 0));
	LAUNCH_MUST(job, fi_sched_setup(side->sched, &node, 0));
}

static void free_side(struct perf *perf, struct side *side)
{
	LAUNCH_MUST(perf->job, fi_close(&side->sched->fid));
	free(side->commands);
	free(side->words);
}

static void create_match(struct perf *perf, struct match *match, uint32_t count)
{
	uint32_t *tags = launch_calloc(perf->job, count, sizeof(*tags));
	unsigned short seed[3] = { 1, 2, 3 };

	*match = (struct match){ .count = count };
	for (uint32_t i = 0; i < count; i++)
		tags[i] = i;
	create_side(perf, &match->recvs, tags, count, false);

	for (uint32_t i = 1; i < count; i++) {
		uint32_t other = (uint32_t)nrand48(seed) % i;

		tags[i] = tags[other];
		tags[other] = i;
	}
	create_side(perf, &match->sends, tags, count, true);
	free(tags);
}

static void run_round(struct perf *perf, struct match *match, uint64_t *post_ns, uint64_t *match_ns)
{
	uint64_t start;

	match->first_word += match->count;
	for (uint32_t tag = 0; tag < match->count; tag++)
		match->sends.words[tag] = match->first_word + tag;

	start = launch_now_ns();
	perf_start(perf, match->recvs.sched);
	*post_ns += launch_now_ns() - start;

	/* Every receive is posted before the first message leaves. */
	perf_barrier(perf);

	start = launch_now_ns();
	perf_start(perf, match->sends.sched);
	perf_wait(perf, match->recvs.sched);
	*match_ns += launch_now_ns() - start;

	perf_barrier(perf);
	for (uint32_t tag = 0; tag < match->count; tag++) {
		if (match->recvs.words[tag] != match->first_word + tag) {
			launch_warn(perf->job, "wrong result: tag %u got %" PRIu64 ", not %" PRIu64,
				    tag, match->recvs.words[tag], match->first_word + tag);
			launch_abort(perf->job);
		}
	}
}

static void measure_match(struct perf *perf, uint32_t count)
{
	uint64_t rounds = perf_rounds(perf, count);
	double messages = (double)rounds * count;
	struct perf_series posting = { 0 };
	struct perf_series matching = { 0 };
	struct perf_row row = { 0 };
	struct match match;

	create_match(perf, &match, count);
	for (unsigned int batch = 0; batch <= perf->options->batches; batch++) {
		uint64_t post_ns = 0;
		uint64_t match_ns = 0;

		for (uint64_t i = 0; i < rounds; i++)
			run_round(perf, &match, &post_ns, &match_ns);
		perf_record(perf, &posting, batch, (double)post_ns / messages);
		perf_record(perf, &matching, batch, (double)match_ns / messages);
	}
	free_side(perf, &match.recvs);
	free_side(perf, &match.sends);

	perf_add_cell(&row, "receives", 0, count);
	perf_add_cell(&row, "post_ns", 1, perf_median(&posting));
	perf_add_cell(&row, "match_ns", 1, perf_median(&matching));
	perf_print_row(perf, &row);
}

void perf_match(struct perf *perf)
{
	perf_comment(perf, "8-byte messages in shuffled tag order, time for each message");
	for (size_t i = 0; i < perf->options->counts.len; i++)
		measure_match(perf, (uint32_t)perf->options->counts.values[i]);
}
