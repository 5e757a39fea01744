/* An endpoint that can join groups, and calls whose results check themselves. */
#ifndef COLLECTIVE_TEST_MEMBER_H
#define COLLECTIVE_TEST_MEMBER_H

#include <rdma/fi_collective.h>

#include "fabtests/sched/refusal.h"

#define MOST_RANKS 8

/* As TEST_CASE, for a case that calls member_open. */
#define MEMBER_CASE(function, ranks, ...) \
	TEST_CASE(function, ranks, TEST_NO_ENDPOINT | __VA_ARGS__, .caps = FI_COLLECTIVE)

struct member {
	struct test *t;
	struct fid_eq *eq;
	struct fid_cntr *cntr; /* of FI_SEND */
};

/* Collective: opens t->fab with an EQ and a counter, until the end of the case. */
struct member *member_open(struct test *t);

/* Ranks of the case, in a group's order. */
struct ranks {
	int count;
	int at[MOST_RANKS];
};

#define RANKS(...) ((struct ranks){ sizeof((int[]){ __VA_ARGS__ }) / sizeof(int), { __VA_ARGS__ } })

struct ranks all_ranks(const struct test *t);
struct fid_av_set *set_of(struct test *t, struct ranks ranks, uint64_t flags);

struct group {
	struct member *member;
	struct ranks ranks;
	int place; /* of this rank; -1 if it is not in the group */
	struct fid_mc *mc;
	fi_addr_t addr;
};

/* Starts a join, whose context is the group. */
int group_start_join(struct group *group, struct member *member, struct ranks ranks,
		     fi_addr_t parent);
/* The same, with a set that should hold those ranks. */
int group_start_join_set(struct group *group, struct member *member, struct ranks ranks,
			 struct fid_av_set *set, fi_addr_t parent);
/* The next event must be that of this join.  Returns 0 or its positive error. */
int group_await_join(struct group *group);
/* Joins until the end of the case. */
struct group *group_join(struct member *member, struct ranks ranks);

/* A collective over FI_UINT32 that sums, on data that depends on `key`. */
struct call {
	struct group *group;
	enum fi_collective_op coll;
	size_t count;
	int root; /* a place */
	uint32_t key;
	uint64_t flags;
	uint32_t *input, *output; /* NULL where the collective uses none */
	size_t input_count, output_count;
};

/* Gives the call its buffers. */
struct call *call_new(struct group *group, enum fi_collective_op coll, size_t count, int root,
		      uint32_t key);
/* The call is the context. */
ssize_t call_post(struct call *call);
void call_check(const struct call *call);
/* The next completion must be a collective's.  Returns its context, and its error in *err. */
void *next_completion(struct test *t, int *err);
/* Waits and checks. */
void call_finish(struct call *call);
/* Posts, waits and checks. */
void call_run(struct call *call);

extern const struct test_suite sets_suite, groups_suite, results_suite,
	collective_completions_suite;

#endif
