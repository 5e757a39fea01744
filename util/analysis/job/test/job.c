/* Sealing a job, and the matching queues. */
#include <criterion/criterion.h>

#include "util/analysis/job/queues.h"

TestSuite(job, .timeout = 60);

static void add(struct fisched_job *job, uint32_t rank, enum fisched_op_kind kind, uint32_t peer,
		uint64_t tag)
{
	struct job_op op = { .op = { .kind = kind, .peer = peer, .tag = tag }, .rank = rank };

	cr_assert_geq(job_add_op(job, &op), 0);
}

Test(job, sealing_groups_by_rank_and_keeps_the_edges)
{
	struct fisched_job *job;

	cr_assert_eq(job_create(2, &job), 0);
	add(job, 1, FISCHED_RECV, 0, 10);
	add(job, 0, FISCHED_SEND, 1, 11);
	add(job, 1, FISCHED_RECV, 0, 12);
	job_add_edge(job, 0, 2, FI_SCHED_EDGE_STARTED);
	cr_assert_eq(job_seal(job), 0);

	cr_expect(job->first_op[1] == 1 && job->first_op[2] == 3);
	cr_expect(job->ops[0].op.tag == 11 && job->ops[1].op.tag == 10);
	cr_assert(job->preds.first[2] == 0 && job->preds.first[3] == 1);
	cr_expect(job->preds.arcs[0].op == 1 && job->preds.arcs[0].started);
	fisched_job_free(job);
}

Test(job, a_receive_takes_the_first_message_with_its_tag)
{
	struct fisched_job *job;
	struct queues queues;

	cr_assert_eq(job_create(2, &job), 0);
	for (uint32_t i = 0; i < 6; i++)
		add(job, i / 3, i < 3 ? FISCHED_SEND : FISCHED_RECV, i<3, i % 3> 0);
	cr_assert_eq(job_seal(job), 0);
	cr_assert_eq(queues_init(&queues, job), 0);
	queues_clear(&queues);

	cr_expect_eq(queues_post(&queues, 3), JOB_NONE);
	cr_expect_eq(queues_arrive(&queues, 2), JOB_NONE);
	cr_expect_eq(queues_arrive(&queues, 1), JOB_NONE);
	cr_expect_eq(queues_post(&queues, 4), 2);
	cr_expect_eq(queues_post(&queues, 5), 1);
	cr_expect_eq(queues_arrive(&queues, 0), 3);
	queues_free(&queues);
	fisched_job_free(job);
}
