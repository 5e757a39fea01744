/* Schedules as text: those of Hoefler and Schneider's paper, and the corners of the analysis. */
#include <stdlib.h>
#include <string.h>

#include "util/analysis/check/analysis.h"
#include "util/analysis/compile/test/support.h"

TestSuite(examples, .timeout = TIME_LIMIT);

/* Each of these is text for a rank, in which % stands for the number of another. */
struct text {
	uint32_t ranks, root;
	const char *root_once, *root_each; /* the second for each other rank */
	const char *others;		   /* % is the rank's own */
	const char *next;		   /* in addition, for the rank after the root */
};

static void put(FILE *out, const char *text, uint32_t number)
{
	for (; text && *text; text++) {
		if (*text == '%')
			fprintf(out, "%u", number);
		else
			fputc(*text, out);
	}
	fputc('\n', out);
}

/* Parsing starts a new capture, so it gets a copy. */
static struct fisched_job *parse_captured(void)
{
	char *text = strdup(captured());
	struct fisched_job *job;

	cr_assert(text);
	job = parse(text);
	free(text);
	return job;
}

static struct fisched_job *job_of(struct text text)
{
	FILE *file = capture();

	fprintf(file, "num_ranks %u\n", text.ranks);
	for (uint32_t rank = 0; rank < text.ranks; rank++) {
		put(file, "rank % {", rank);
		put(file, rank == text.root ? text.root_once : text.others, rank);
		for (uint32_t other = 0; rank == text.root && other < text.ranks; other++)
			put(file, other == rank ? NULL : text.root_each, other);
		put(file, rank == text.root + 1 ? text.next : NULL, rank);
		fputs("}\n", file);
	}
	return parse_captured();
}

/* The paper's broadcast, as a compiler makes it of Co-Array Fortran. */
static struct text linear_bcast(uint32_t ranks, uint32_t root)
{
	return (struct text){
		.ranks = ranks,
		.root = root,
		.root_each = "s%: send 8b to % tag 0 buf ibuf",
		.others = "r: recv 8b from -1 tag 0 buf ii",
	};
}

static void expect_detected(struct text text, const char *lines)
{
	struct fisched_job *job = job_of(text);

	cr_expect_str_eq(detected(job), lines);
	fisched_job_free(job);
}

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
		if (!strcmp(names_text(&job->names, job->ops[i].label), label))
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

Test(examples, a_broadcast_may_come_in_parts_or_with_more)
{
	struct text text = linear_bcast(5, 0);

	text.root_each = "send 3b to % tag 0 buf x; send 5b to % tag 1 buf x+3";
	text.others = "recv 5b from 0 tag 1 buf y+3; recv 3b from 0 tag 0 buf y";
	expect_detected(text, "bcast root=0 bytes=8 ranks=5\n");
	text.root_once = "send 4b to 1 tag 2 buf x+8";
	text.next = "recv 4b from 0 tag 2 buf y+8";
	expect_detected(text, "bcast root=0 bytes=8 ranks=5\n");
}

Test(examples, scratch_is_no_result)
{
	struct text text = linear_bcast(5, 0);

	text.others = "recv 8b from 0 tag 0 buf tmp";
	expect_detected(text, "none\n");
}

Test(examples, mixed_or_misaligned_reductions_are_none)
{
	struct text text = { .ranks = 4, .root_each = "recv 16b from % tag 0 buf x" };

	text.others = "send 16b to 0 tag 0 buf x op sum int64";
	expect_detected(text, "reduce root=0 bytes=16 ranks=4 op=sum type=int64\n");

	text.root_once = "c: reduce 16b from y+0 to x+0 op max int64";
	text.root_each = "r%: recv 16b from % tag 0 buf x; r% requires c";
	expect_detected(text, "none\n");

	text.root_once = "c: copy 16b from tmp+4 to y+0";
	text.root_each = "r%: recv 16b from % tag 0 buf tmp; c requires r%";
	expect_detected(text, "none\n");
}

Test(examples, a_halo_exchange_is_none)
{
	enum {
		RANKS = 8
	};
	struct fisched_job *job;

	cr_assert_eq(job_create(RANKS, &job), 0);
	for (uint32_t i = 0; i < 2 * RANKS; i++) {
		uint32_t rank = i / 2, side = i % 2, buffer = job_buffer(job, rank, "grid");
		struct job_op send = { .op = { FISCHED_SEND, .len = 8 }, .rank = rank },
			      recv = send;

		send.op.peer = recv.op.peer = (rank + (side ? 1 : RANKS - 1)) % RANKS;
		send.op.src = (struct fisched_place){ buffer, side ? 64 : 8 };
		recv.op.kind = FISCHED_RECV;
		recv.op.dst = (struct fisched_place){ buffer, side ? 72 : 0 };
		job_add_op(job, &send);
		job_add_op(job, &recv);
	}
	cr_assert_eq(job_seal(job), 0);
	cr_expect_str_eq(detected(job), "none\n");
	fisched_job_free(job);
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

/*
 * A slow rank 2 lets first take the message that rank 1 sends after its receive a.
 * Only then does rank 0's send of y wait for a.
 */
static void expect_beside_ambiguity(const char *rank1, const char *lines)
{
	struct fisched_job *job;

	fprintf(capture(),
		"num_ranks 4;"
		"rank 0 {first: recv 0b from -1; recv 0b from -1;"
		"  s: send 8b to 1 tag 1 buf y; s requires first};"
		"rank 1 {%s; t: send 0b to 0; t requires a};"
		"rank 2 {r: recv 8b from 3 tag 1 buf x; c: calc 1; d: calc 1; e: calc 1;"
		"  t: send 0b to 0; c requires r; d requires c; e requires d; t requires e};"
		"rank 3 {send 8b to 1 tag 1 buf x; send 8b to 2 tag 1 buf x}",
		rank1);
	job = parse_captured();
	cr_expect(!strncmp(detected(job), lines, strlen(lines)), "%s", detected(job));
	fisched_job_free(job);
}

Test(examples, no_collective_rests_on_an_ambiguous_message)
{
	expect_beside_ambiguity("a: recv 8b from 3 tag 1 buf x; recv 8b from 0 tag 1 buf tmp",
				"bcast root=3 ");
	expect_beside_ambiguity("a: recv 8b from -1 tag 1 buf x; recv 8b from -1 tag 1 buf tmp",
				"none\n");
	expect_beside_ambiguity("a: recv 8b from 3 tag 1 buf tmp; b: recv 8b from 0 tag 1 buf tmp;"
				"c: copy 8b from tmp to x; c requires a; t requires c",
				"none\n");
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
