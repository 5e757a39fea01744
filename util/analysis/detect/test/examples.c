/* Schedules as text, for the corners of the analysis. */
#include "util/analysis/detect/test/support.h"

TestSuite(examples, .timeout = TIME_LIMIT);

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
