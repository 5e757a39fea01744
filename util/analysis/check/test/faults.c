#include "util/analysis/check/check.h"
#include "util/analysis/goal/test/text.h"

TestSuite(faults, .timeout = TIME_LIMIT);

struct example {
	const char *ranks[3];
	const char *report; /* part of it; NULL if the job is clean */
	uint32_t ambiguous;
};

static void check_examples(const struct example *examples, size_t count)
{
	for (const struct example *e = examples; e < examples + count; e++) {
		struct matching *matching;
		struct fisched_job *job;
		char text[1024];

		snprintf(text, sizeof(text), "num_ranks 3 rank 0 {%s};rank 1 {%s};rank 2 {%s}",
			 e->ranks[0], e->ranks[1] ? e->ranks[1] : "",
			 e->ranks[2] ? e->ranks[2] : "");
		job = parse(text);
		cr_assert_eq(matching_create(job, &matching), 0);
		cr_expect_eq(job_check(job, matching, capture()), !!e->report, "%s", text);
		cr_expect(e->report ? !!strstr(captured(), e->report) : !*captured(), "%s\n%s",
			  text, captured());
		cr_expect_eq(matching->num_ambiguous, e->ambiguous, "%s: %u", text,
			     matching->num_ambiguous);
		cr_expect_eq(fisched_job_check(job, NULL), !!e->report);
		matching_free(matching);
		fisched_job_free(job);
	}
}

Test(faults, messages)
{
	static const struct example examples[] = {
		{ { "" }, NULL, 0 },
		{ { "a: send 8b to 1" },
		  "f:1: rank 0: a: unmatched send of 8 bytes to rank 1 with tag 0",
		  0 },
		{ { "calc 1;recv 8b from -1 tag -1" },
		  "f:2: rank 0: #2: unmatched receive of 8 bytes from any rank with any tag",
		  0 },
		{ { "send 8b to 1 tag 1", "b: recv 8b from 0 tag 2" }, "b: unmatched receive", 0 },
		{ { "a: send 9b to 1", "b: recv 8b from 0" },
		  "f:2: rank 1: b: size mismatch: the receive of 8 bytes gets 9 from a (rank 0, "
		  "line 1)",
		  0 },
		{ { "send 7b to 1", "recv 8b from 0" }, "size mismatch", 0 },
		{ { "send 8b to 1;send 9b to 1", "recv 8b from 0;recv 9b from 0" }, NULL, 0 },
		{ { "send 0b to 0;recv 0b from 0" }, NULL, 0 },
	};

	check_examples(examples, countof(examples));
}

Test(faults, hangs)
{
	static const struct example examples[] = {
		{ { "a: calc 1;a irequires a" }, "a: cycle: it waits for a (rank 0, line 1)", 0 },
		{ { "z: calc 1;a: calc 1;b: calc 1;a requires b;b requires a;z requires a" },
		  "f:2: rank 0: a: cycle: it waits for b (rank 0, line 3), which waits for a",
		  0 },
		{ { "r: recv 1b from 1;s: send 1b to 1;s requires r",
		    "r: recv 1b from 0;s: send 1b to 0;s requires r" },
		  "r: deadlock: it waits for s (rank 1, line 5), which waits for r (rank 1, line "
		  "4)",
		  0 },
		{ { "r: recv 1b from 1;s: send 1b to 1;r requires s",
		    "r: recv 1b from 0;s: send 1b to 0;r requires s" },
		  "deadlock unless sends are buffered",
		  0 },
		{ { "r: recv 1b from 1;s: send 1b to 1;s irequires r",
		    "r: recv 1b from 0;s: send 1b to 0;r irequires s" },
		  NULL,
		  0 },
	};

	check_examples(examples, countof(examples));
}

Test(faults, wildcards)
{
	static const struct example examples[] = {
		{ { "recv 1b from -1;recv 1b from -1", "send 1b to 0", "send 1b to 0" }, NULL, 2 },
		{ { "recv 1b from -1;recv 2b from -1", "send 1b to 0", "send 2b to 0" },
		  "size mismatch: the receive of 1 bytes may get 2",
		  2 },
		/* By tag, by elimination, by the order of one sender, and by cause and effect. */
		{ { "recv 1b from -1 tag 2;recv 1b from -1 tag 1", "send 1b to 0 tag 1",
		    "send 1b to 0 tag 2" },
		  NULL,
		  0 },
		{ { "recv 1b from 2;recv 1b from -1", "send 1b to 0", "send 1b to 0" }, NULL, 0 },
		{ { "recv 1b from -1 tag -1;recv 2b from -1 tag -1",
		    "send 1b to 0 tag 5;send 2b to 0" },
		  NULL,
		  0 },
		{ { "a: recv 1b from -1;b: send 1b to 2;recv 2b from -1;b requires a",
		    "send 1b to 0", "a: recv 1b from 0;b: send 2b to 0;b requires a" },
		  NULL,
		  0 },
		/* The wildcard is first in line, so it can take the message that the other needs.
		 */
		{ { "recv 1b from -1;b: recv 1b from 2", "a: send 1b to 0", "send 1b to 0" },
		  "rank 1: a: possible deadlock",
		  2 },
		{ { "recv 1b from -1;b: recv 1b from 1", "send 1b to 0", "send 1b to 0" },
		  "b: unmatched receive",
		  0 },
		/* If e starts late, the second wildcard takes its message. */
		{ { "g: recv 0b from 1;h: recv 0b from 2;e: recv 1b from 2 tag 2;e requires g;"
		    "a: recv 1b from 2 tag -1;b: recv 1b from 2 tag -1;a requires h;b requires h",
		    "s: send 0b to 0",
		    "send 0b to 0;send 1b to 0;send 1b to 0 tag 2;send 1b to 0" },
		  "rank 1: s: possible deadlock",
		  3 },
		/* Nothing orders these sends. */
		{ { "x: calc 1;y: calc 1;a: send 1b to 1;b: send 1b to 1;a requires x;b requires y",
		    "recv 1b from 0;recv 1b from 0" },
		  NULL,
		  2 },
	};

	check_examples(examples, countof(examples));
}

Test(faults, races)
{
#define ADD "send 8b to 0 buf x op sum double"
	static const struct example examples[] = {
		{ { "a: copy 8b from x to y;b: copy 8b from z to x+4" },
		  "f:2: rank 0: b: race: it writes 4 bytes at x+4 while a (rank 0, line 1) reads "
		  "them",
		  0 },
		{ { "copy 8b from x to y;copy 8b from x to y+8" }, NULL, 0 },
		{ { "a: copy 8b from x to y;b: copy 8b from y to z;b irequires a" }, "race", 0 },
		{ { "copy 8b from x to x+4" }, "its output overlaps an input in part", 0 },
		{ { "reduce 8b from x to x op sum int8" }, NULL, 0 },
		{ { "send 8b to 0 buf x;recv 8b from 0 buf x" }, "race", 0 },
		{ { "recv 8b from 1 buf x;recv 8b from 2 buf x", ADD, ADD }, NULL, 0 },
		{ { "recv 8b from 1 buf x;recv 8b from 2 buf x", ADD, "send 8b to 0 buf x" },
		  "race",
		  0 },
		{ { "recv 8b from 1 buf x with y;recv 8b from 2 buf x", ADD, ADD }, "race", 0 },
		{ { "recv 8b from 1 buf x with y;copy 8b from z to y", ADD }, "race", 0 },
		{ { "recv 8b from 1 buf x with y;copy 8b from z to y", "send 8b to 0 buf x" },
		  NULL,
		  0 },
		/* The answer cannot come before the question has been read, unless it needs no
		   question. */
		{ { "send 8b to 1 buf x;recv 8b from 1 buf x",
		    "r: recv 8b from 0 buf x;s: send 8b to 0 buf y;s requires r" },
		  NULL,
		  0 },
		{ { "send 8b to 1 buf x;recv 8b from 1 buf x",
		    "r: recv 8b from 0 buf x;s: send 8b to 0 buf y;s irequires r" },
		  "race",
		  0 },
	};

	check_examples(examples, countof(examples));
}
