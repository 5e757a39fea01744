/* Schedules as text: those of Hoefler and Schneider's paper, and the corners of the rewrite. */
#include "util/analysis/rewrite/test/support.h"

TestSuite(examples, .timeout = TIME_LIMIT);

static struct fisched_job *optimized(struct text text, int replaced, const char *note)
{
	struct fisched_job *job = job_of(text), *new;
	const char *notes;

	cr_expect_eq(optimize_soundly(job, 0, &notes, &new), replaced, "%s", notes);
	cr_expect(strstr(notes, note), "%s", notes);
	fisched_job_free(job);
	return new;
}

static void expect_optimized(struct text text, int replaced, const char *note)
{
	fisched_job_free(optimized(text, replaced, note));
}

static uint32_t labelled(const struct fisched_job *job, const char *label)
{
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (!strcmp(table_key(&job->names, job->ops[i].label), label))
			return i;
	}
	cr_assert_fail("%s is gone", label);
	return JOB_NONE;
}

Test(examples, the_papers_broadcast_is_found_through_its_wildcards)
{
	struct text text = linear_bcast(6, 2);

	expect_detected(text, "bcast root=2 bytes=8 ranks=6\n");
	text.root_once = "c: copy 8b from ii+0 to ibuf+0";
	text.root_each = "s%: send 8b to % tag 0 buf ibuf; s% requires c";
	expect_detected(text, "bcast root=2 bytes=8 ranks=6\n");
	text.ranks = 32;
	expect_optimized(text, 1, "replaced by");
}

Test(examples, the_papers_broadcast_gets_26_times_faster_in_the_model)
{
	struct fisched_job *old = job_of(linear_bcast(1024, 0));
	struct fisched_job *new = optimized(linear_bcast(1024, 0), 1, "replaced by");

	cr_log_info("%lu ns become %lu", simulated(old), simulated(new));
	cr_expect_eq(simulated(old), 1538542);
	cr_expect_leq(26 * simulated(new), simulated(old));
	cr_expect_str_eq(detected(new), "bcast root=0 bytes=8 ranks=1024\n");
	fisched_job_free(old);
	fisched_job_free(new);
}

Test(examples, an_ambiguous_gather_is_reported_and_kept)
{
	struct text text = { .ranks = 16, .root_each = "r%: recv 1b from -1 tag 0 buf y+%" };
	struct fisched_job *job;

	text.others = "s: send 1b to 0 tag 0 buf x";
	job = job_of(text);
	cr_expect(strstr(detected(job), "none\nambiguous: r1 (rank 0, line "), "%s", detected(job));
	fisched_job_free(job);
	expect_optimized(text, 0, "ambiguous: ");
}

Test(examples, ambiguity_stops_only_what_it_is_tied_to)
{
	struct text text = linear_bcast(32, 0);

	text.root_each = "s%: send 8b to % tag 0 buf x; a%: recv 1b from -1 tag 1 buf y+%";
	text.others = "r: recv 8b from 0 tag 0 buf x; a: send 1b to 0 tag 1 buf y";
	expect_optimized(text, 1, "ambiguous: ");
	text.next = "a requires r";
	expect_optimized(text, 0, "tied to an ambiguous receive");
	text.next = NULL;
	text.root_each = "s%: send 8b to % tag 0 buf x; a%: recv 1b from -1 tag -1 buf y+%";
	expect_optimized(text, 0, "tied to an ambiguous receive");
}

Test(examples, a_wildcard_catches_no_new_message)
{
	struct text text = linear_bcast(32, 0);
	struct fisched_job *new;
	const struct fisched_op *any;

	text.root_once = "any: recv 4b from -1 tag -1 buf z";
	text.next = "send 4b to 0 tag 1 buf z";
	new = optimized(text, 1, "replaced by");
	any = &new->ops[labelled(new, "any")].op;
	cr_expect(!any->flags && any->peer == 1 && any->tag == 1);
	fisched_job_free(new);
}

Test(examples, work_before_and_after_stays_there)
{
	struct text text = linear_bcast(32, 0);
	struct matching *matching;
	struct fisched_job *new;

	text.root_once = "first: calc 1000";
	text.root_each = "s%: send 8b to % tag 0 buf x; s% requires first";
	text.next = "last: calc 1000; last requires r";
	new = optimized(text, 1, "replaced by");
	cr_assert_eq(matching_create(new, &matching), 0);
	cr_expect(happens_before(matching, DONE(labelled(new, "first")),
				 START(labelled(new, "last"))));
	matching_free(matching);
	fisched_job_free(new);

	text.root_once = "amid: calc 1000; amid requires s1; s2 requires amid; first: calc 0";
	expect_optimized(text, 0, "a calc runs in the middle");
}

Test(examples, traffic_that_reads_a_passing_value_stops_the_rewrite)
{
	struct text text = linear_bcast(32, 0);

	text.others = "r: recv 8b from 0 tag 0 buf tmp; c: copy 8b from tmp+0 to y+0; c requires r";
	expect_optimized(text, 1, "replaced by");
	text.next = "d: reduce 8b from tmp+0 to z+0 op sum int64; d requires r";
	expect_optimized(text, 0, "serve other traffic too");
	text.next = "d: reduce 8b from y+0 to z+0 op sum int64; d requires c";
	expect_optimized(text, 1, "replaced by");
}

/* A broadcast from rank to rank, which on its way orders an operation of rank 5 and one of 16. */
static void expect_of_chain(const char *first, const char *second, const char *message,
			    int replaced)
{
	FILE *file = capture();
	struct fisched_job *job;
	const char *notes;

	fputs("num_ranks 32; rank 0 { send 8b to 1 tag 0 buf x; }\n", file);
	for (uint32_t rank = 1; rank < 32; rank++) {
		fprintf(file, "rank %u { r: recv 8b from %u tag 0 buf x;", rank, rank - 1);
		if (rank < 31)
			fprintf(file, "s: send 8b to %u tag 0 buf x; s requires r;", rank + 1);
		if (rank == 3)
			fputs("send 8b to 5 tag 1 buf y op sum double;", file);
		if (rank == 5)
			fprintf(file, "a: %s; s requires a; %s;", first, second);
		if (rank == 16)
			fprintf(file, "m: %s; m requires r;", message);
		fputs("}\n", file);
	}
	job = parse_captured();
	cr_expect_eq(optimize_soundly(job, 0, &notes, NULL), replaced, "%s", notes);
	cr_expect(replaced || strstr(notes, "depends on the order"), "%s", notes);
	fisched_job_free(job);
}

Test(examples, an_order_that_the_collective_gave_is_not_lost)
{
	const char *first = "recv 8b from 3 tag 1 buf y";

	expect_of_chain(first, "recv 8b from 16 tag 2 buf z", "send 8b to 5 tag 2 buf y", 1);
	/* A race, a sum that could round differently, and a wildcard with a choice. */
	expect_of_chain(first, "recv 8b from 16 tag 2 buf y", "send 8b to 5 tag 2 buf y", 0);
	expect_of_chain(first, "recv 8b from 16 tag 2 buf y",
			"send 8b to 5 tag 2 buf y op sum double", 0);
	expect_of_chain("recv 8b from -1 tag 1 buf y",
			"b: recv 8b from 16 tag 1 buf z; b requires a", "send 8b to 5 tag 1 buf y",
			0);
}

Test(examples, a_job_with_faults_is_refused)
{
	struct text text = linear_bcast(4, 0);
	struct fisched_job *job, *new;

	text.next = "copy 8b from ii+0 to z+0";
	job = job_of(text);
	cr_expect_eq(job_detect_print(job, stderr, NULL), -FI_EINVAL);
	cr_expect_eq(job_optimize(job, NULL, 0, NULL, &new), -FI_EINVAL);
	fisched_job_free(job);
}
