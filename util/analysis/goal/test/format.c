/* The samples are files of each version.  They must read the same for ever: never change them. */
#include "util/analysis/advise/advise.h"
#include "util/analysis/goal/test/text.h"

TestSuite(format, .timeout = TIME_LIMIT);

static FILE *open_sample(const char *name)
{
	char path[4096];
	FILE *in;

	snprintf(path, sizeof(path), "%s/%s", SAMPLES, name);
	in = fopen(path, "re");
	cr_assert(in, "cannot open %s", path);
	return in;
}

static struct fisched_job *read_sample(const char *name)
{
	FILE *in = open_sample(name);
	struct fisched_job *job;

	cr_assert_eq(fisched_goal_read(in, name, stderr, &job), 0);
	fclose(in);
	return job;
}

static void expect_text(struct fisched_job *job, uint32_t flags, const char *text)
{
	cr_assert_eq(fisched_goal_write(job, flags, capture()), 0);
	cr_expect_str_eq(captured(), text);
	fisched_job_free(job);
}

Test(format, samples_are_written_as_the_clean_file)
{
	static const char *const pairs[][2] = { { "plain.goal", "plain.goal" },
						{ "version1.goal", "version1.goal" },
						{ "typed.goal", "version1.goal" } };

	for (size_t i = 0; i < countof(pairs); i++) {
		FILE *clean = open_sample(pairs[i][1]);
		char text[4096] = "";

		cr_assert(fread(text, 1, sizeof(text) - 1, clean));
		fclose(clean);
		expect_text(read_sample(pairs[i][0]), 0, text);
	}
}

Test(format, two_edges_between_two_operations_keep_their_order)
{
	static const char text[] = "num_ranks 1\n\nrank 0 {\na: calc 1\nb: calc 2\n"
				   "b requires a\nb irequires a\n}\n";

	expect_text(parse(text), 0, text);
}

Test(format, a_sample_becomes_graphs)
{
	struct fisched_job *job = read_sample("version1.goal");
	struct fisched_buffer_info info;
	struct fisched_graph *graph;
	struct fisched_op op;

	cr_expect_eq(fisched_job_num_ranks(job), 3);
	cr_expect_eq(fisched_job_check(job, stderr), 0);
	cr_expect_eq(fisched_job_get_graph(job, 3, &graph), -FI_EINVAL);
	cr_assert_eq(fisched_job_get_graph(job, 1, &graph), 0);
	cr_expect_eq(fisched_graph_num_edges(graph), 3);
	cr_expect_eq(fisched_job_find_buffer(job, 1, "x"), FISCHED_NO_BUFFER);

	cr_assert_eq(fisched_graph_get_op(graph, 3, &op), 0);
	cr_expect(op.kind == FISCHED_REDUCE && op.op == FI_BXOR && op.datatype == FI_UINT32);
	cr_expect_eq(op.dst.buffer, fisched_job_find_buffer(job, 1, "w"));
	cr_expect(op.left.buffer == fisched_job_find_buffer(job, 1, "z") && op.left.offset == 32);
	cr_assert_eq(
		fisched_graph_get_buffer(graph, fisched_job_find_buffer(job, 1, "tmp.sum"), &info),
		0);
	cr_expect(info.flags == FISCHED_BUFFER_SCRATCH && info.begin == 0 && info.end == 64);
	fisched_graph_free(graph);
	fisched_job_free(job);
}

Test(format, graphs_become_text)
{
	struct fisched_op op = { .kind = FISCHED_COPY, .len = 4, .dst = { 2, 8 }, .src = { 1, 0 } };
	struct fisched_graph *graph;
	struct fisched_job *job;

	cr_assert_eq(fisched_graph_create(&graph), 0);
	fisched_graph_add_buffer(graph, 0);
	fisched_graph_add_buffer(graph, FISCHED_BUFFER_SCRATCH);
	fisched_graph_add_op(graph, &op);
	cr_assert_eq(fisched_job_create((const struct fisched_graph *[]){ graph }, 1, &job), 0);
	expect_text(job, 0, "num_ranks 1\n\nrank 0 {\nl1: copy 4b from in+0 to tmp2+8\n}\n");

	fisched_graph_add_op(graph,
			     &(struct fisched_op){ .kind = FISCHED_RECV, .tag = UINT32_MAX });
	cr_assert_eq(fisched_job_create((const struct fisched_graph *[]){ graph }, 1, &job), 0);
	cr_expect_eq(fisched_goal_write(job, 0, capture()), -FI_EOPNOTSUPP);
	fisched_job_free(job);

	fisched_graph_add_op(graph, &(struct fisched_op){ .kind = FISCHED_SEND, .peer = 1 });
	cr_expect_eq(fisched_job_create((const struct fisched_graph *[]){ graph }, 1, &job),
		     -FI_EINVAL);
	fisched_graph_free(graph);
}

Test(format, plain_text_has_no_buffers_and_every_label_differs)
{
	expect_text(parse("num_ranks 1;rank 0 {copy 8b from a to b;L1: send 8b to 0 buf b op sum "
			  "int8;tag: recv 8b from 0 buf c with d;tag requires l1}"),
		    FISCHED_GOAL_PLAIN,
		    "num_ranks 1\n\nrank 0 {\nl2: calc 0\nL1: send 8b to 0 tag 0\n"
		    "tag: recv 8b from 0 tag 0\ntag requires L1\n}\n");
}

Test(format, plain_text_has_only_labels_that_loggopsim_reads)
{
	expect_text(parse("num_ranks 1;rank 0 {step.1: calc 1;send: calc 2;_x: calc 3;2nd: calc 4;"
			  "Send_2: calc 5;send requires step.1}"),
		    FISCHED_GOAL_PLAIN,
		    "num_ranks 1\n\nrank 0 {\nl1: calc 1\nl2: calc 2\nl3: calc 3\nl4: calc 4\n"
		    "Send_2: calc 5\nl2 requires l1\n}\n");
}

Test(format, plain_text_has_tags_of_32_bits)
{
	expect_text(
		parse("num_ranks 1;rank 0 {send 1b to 0 tag 4294967296;recv 1b from 0}"),
		FISCHED_GOAL_PLAIN,
		"num_ranks 1\n\nrank 0 {\nl1: send 1b to 0 tag 1\nl2: recv 1b from 0 tag 2\n}\n");
}

Test(format, labels_may_differ_only_in_case)
{
	expect_text(parse("version 1;num_ranks 1;rank 0 {a: calc 1;A: calc 2;B: calc 3;a requires "
			  "A;b requires a}"),
		    0,
		    "num_ranks 1\n\nrank 0 {\na: calc 1\nA: calc 2\nB: calc 3\na requires A\nB "
		    "requires a\n}\n");
}

Test(format, a_send_of_any_tag_takes_a_receive_that_is_left)
{
	struct fisched_job *job = parse(
		"num_ranks 3;rank 0 {send 1b to 1 tag -1;send 2b to 1 tag 5;send 3b to 1 tag -1}"
		"rank 1 {recv 4b from 2 tag 8;recv 2b from 0 tag 5;recv 1b from 0 tag 7;"
		"recv 3b from 0 tag 9} rank 2 {send 4b to 1 tag 4294967295}");

	cr_expect(job->ops[0].op.tag == 7 && job->ops[2].op.tag == 9 && job->ops[7].op.tag == 8);
	cr_expect_eq(fisched_job_check(job, stderr), 0);
	fisched_job_free(job);
}

Test(format, the_sample_of_a_recording_keeps_its_meaning)
{
	struct fisched_job *job = read_sample("version2.goal");
	struct fisched_graph *graph;
	uint64_t time;

	cr_expect_eq(fisched_job_check(job, stderr), 0);
	cr_expect_eq(
		fisched_job_simulate(
			job, &(struct fisched_loggops){ .latency = 100, .eager_limit = 64 }, &time),
		0);
	cr_expect_eq(time, 1300);
	cr_expect_eq(job_advise(job, NULL, &(struct host_model){ 0 }, capture()), 0);
	cr_expect(strstr(captured(), "bcast bytes=64 ranks=3 times=2\n"
				     "  MPI_Send in pass_on, \"odd\\name\".c:12\n"),
		  "%s", captured());
	cr_assert_eq(fisched_job_get_graph(job, 0, &graph), 0);
	fisched_graph_free(graph);
	cr_expect_eq(fisched_goal_write(job, 0, capture()), -FI_EOPNOTSUPP);
	fisched_job_free(job);
}

Test(format, errors_name_the_line_and_the_cause)
{
#define BLOCK "num_ranks 2;rank 0 {;"
#define RECORDED "version 2;" BLOCK
	static const char *const cases[][2] = {
		{ "", "f:1: expected 'num_ranks N' before the end of the file" },
		{ ";;rank 0 {}", "f:3: expected 'num_ranks N', not 'rank'" },
		{ "\xff\xfen", "f:1: this is not ASCII or UTF-8 text" },
		{ "num_ranks 0", "f:1: a job needs at least one rank" },
		{ "num_ranks -2", "f:1: expected the number of ranks, not '-2'" },
		{ "num_ranks 1048577", "f:1: 1048577 is past the limit of 1048576" },
		{ "num_ranks 18446744073709551617", "past the limit of 1048576" },
		{ "num_ranks 2\rrank 2 {}", "f:2: there is no rank 2: num_ranks is 2" },
		{ "num_ranks 2;/*;;", "f:2: this comment has no closing */" },
		{ BLOCK "};rank 0 {}", "f:4: rank 0 has a block on line 2 already" },
		{ BLOCK "calc 1;", "f:3: the block of rank 0, from line 2, has no closing '}'" },
		{ BLOCK "rank 1 {}", "f:3: the block of rank 0, from line 2, has no closing '}'" },
		{ BLOCK "}}", "f:3: expected a block such as 'rank 0 {', not '}'" },
		{ BLOCK "a: sned 8b to 1}",
		  "f:3: expected send, recv, calc, copy or reduce, not 'sned'" },
		{ BLOCK "A: calc 1;A: calc 2}", "f:4: the label 'A' is on line 3 already" },
		{ BLOCK "ab: calc 1;AB: calc 2;ab requires Ab}", "f:5: rank 0 has several labels" },
		{ BLOCK "write 8b to x}", "f:3: expected send, recv" },
		{ BLOCK "send 8b to 1 comm c}", "f:3: expected the end of the line" },
		{ "version 3;num_ranks 1", "f:1: this release reads versions 1 and 2, not 3" },
		{ RECORDED "}", "f:4: the recording has no 'end'" },
		{ RECORDED "};end;rank 1 {}", "f:6: expected nothing after 'end'" },
		{ RECORDED "recv 8b from -1}",
		  "f:4: -1 means any, which a recording does not have" },
		{ RECORDED "recv 8b from 1 at 1}", "f:4: this block has declared no site 1" },
		{ RECORDED "site 2 \"\" \"\"}", "f:4: the next site of this block is number 1" },
		{ RECORDED "site 1 \"a\" \"b;}", "f:4: this text has no closing quote" },
		{ RECORDED "comm c 0-2}", "f:4: expected ranks of the job" },
		{ RECORDED "comm c 0;comm C 1}", "f:5: that communicator is declared already" },
		{ BLOCK "a: calc 1};rank 1 {;b: calc 1;b requires a;}",
		  "f:6: rank 1 has no label 'a'" },
		{ BLOCK "a requires;}", "f:3: expected a label before the end of the line" },
		{ BLOCK "a\x1b: calc 1}", "f:3: control character 0x1b" },
		{ BLOCK "a\xed\xa0\x80: calc 1}", "f:3: this is not ASCII or UTF-8 text" },
		{ BLOCK "calc 1.5}", "f:3: expected a time in whole nanoseconds, not '1.5'" },
		{ BLOCK "calc 1 000}", "f:3: expected the end of the line, not '000'" },
		{ BLOCK "calc 1 cpu 256}", "f:3: 256 is past the limit of 255" },
		{ BLOCK "calc 1 tag 0}", "f:3: a calc takes no 'tag'" },
		{ BLOCK "send 8 to 1}", "f:3: expected 'b' after the size, not 'to'" },
		{ BLOCK "send 8kb to 1}", "f:3: expected a size such as 8b, not '8kb'" },
		{ BLOCK "send 1099511627777b to 1}", "f:3: 1099511627777b is past the limit" },
		{ BLOCK "send 8b from 1}", "f:3: expected 'to', not 'from'" },
		{ BLOCK "send 8b to -1}", "f:3: -1 means any, which only a receive may ask for" },
		{ BLOCK "send 8b to 4294967295}", "f:3: 4294967295 means any" },
		{ BLOCK "send 8b to 04294967295}", "f:3: 04294967295 means any" },
		{ BLOCK "send 8b to 0018446744073709551615}", "551615 means any" },
		{ BLOCK "send 8b to 1 tag 1 tag 2}", "f:3: a send takes only one 'tag'" },
		{ BLOCK "send 8b to 1 buf x-8}",
		  "f:3: expected a buffer such as x or x+8, not 'x-8'" },
		{ BLOCK "send 8b to 1 buf x+}", "f:3: expected an offset, not '}'" },
		{ BLOCK "send 8b to 1 op sum int8}", "f:3: a send that reduces needs 'buf NAME'" },
		{ BLOCK "send 8b to 1 buf x op avg int8}", "f:3: expected one of min, max" },
		{ BLOCK "send 8b to 1 buf x op sum real}", "f:3: expected a type such as" },
		{ BLOCK "send 8b to 1 buf x op bor float}",
		  "f:3: the op is not defined on this type" },
		{ BLOCK "send 9b to 1 buf x op sum float}", "f:3: the size is not a whole number" },
		{ BLOCK "reduce 8b from x to y}", "f:3: a reduce needs 'op OP TYPE'" },
	};

	for (size_t i = 0; i < countof(cases); i++) {
		struct fisched_job *job;

		cr_expect_lt(try_parse(cases[i][0], &job), 0, "%s", cases[i][0]);
		cr_expect_null(job);
		cr_expect(strstr(captured(), cases[i][1]), "%s: %s", cases[i][0], captured());
		cr_expect_eq(strchr(captured(), '\n'), strrchr(captured(), '\n'), "%s", captured());
	}
}
