/* Exchanges of messages that their receivers do not expect. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define MAX_LEN ((size_t)3 << 20)

struct post {
	int target;
	size_t len;
	uint64_t key;
};

/* The lengths include those that just fill the first message of a letter, and just do not. */
static bool next_post(const struct test *t, uint64_t *seed, struct post *post)
{
	static const size_t lens[] = { 0, 1, 4, 8, 13, 500, 4072, 4073, 70000 };

	if (test_random(seed) % 4 == 0)
		return false;
	post->target = (int)(test_random(seed) % (uint64_t)t->size);
	post->len = lens[test_random(seed) % TEST_COUNT(lens)];
	if (test_random(seed) % 200 == 0)
		post->len = MAX_LEN;
	post->key = test_random(seed);
	return true;
}

static uint64_t seed_of(const struct test *t, int round, int rank)
{
	return t->seed << 32 | (uint64_t)(round * LAUNCH_MAX_RANKS + rank);
}

static void check_inbox(const struct test *t, int round, const struct fisched_inbox *inbox)
{
	size_t count = 0, total = 0;

	for (int source = 0; source < t->size; source++) {
		uint64_t seed = seed_of(t, round, source);

		for (struct post post; next_post(t, &seed, &post); total++) {
			const struct fisched_message *message;

			if (post.target != t->rank)
				continue;
			CHECK(count < inbox->count);
			message = &inbox->messages[count++];
			CHECK_EQ(message->source, source);
			CHECK_EQ(message->len, post.len);
			CHECK_EQ((uintptr_t)message->data % 8, 0);
			CHECK_FILL(message->data, post.len, post.key);
		}
	}
	CHECK_EQ(inbox->count, count);
	CHECK_EQ(inbox->total, total);
}

static void exchange_round(struct test *t, struct fisched_pattern *pattern, int round, char *data)
{
	uint64_t seed = seed_of(t, round, t->rank);
	const struct fisched_inbox *inbox;

	for (struct post post; next_post(t, &seed, &post);) {
		test_fill(data, post.len, post.key);
		CHECK_OK(fisched_pattern_post(pattern, (uint32_t)post.target, data, post.len));
	}
	if (round % 16 == t->rank)
		test_sleep_ms(2);
	CHECK_ERROR(pattern, fisched_pattern_exchange(pattern, &inbox), 0, "");
	check_inbox(t, round, inbox);
}

static void random_exchanges(struct test *t)
{
	struct subject *s = open_subject(t, MAX_LEN, 0);

	for (int round = 0; round < (t->quick ? 20 : 100); round++)
		exchange_round(t, s->pattern, round, (char *)s->in);
}

/* With no barrier in between, so some ranks are a pattern ahead of others. */
static void a_space_is_used_again(struct test *t)
{
	struct fisched_pattern_attr attr = attr_of(t, 0);
	char *data = test_alloc(t, MAX_LEN);

	for (int round = 0; round < 40; round++) {
		struct fisched_pattern *pattern;

		CHECK_OK(fisched_pattern_open(&attr, &pattern));
		exchange_round(t, pattern, round, data);
		CHECK_OK(fisched_pattern_close(pattern));
	}
}

static void exchange_during_a_run(struct test *t)
{
	struct subject *s = open_subject(t, 64, 0);

	put(s, 0, 1, piece_of(0, 0, 64));
	COMMIT(s);
	start_run(s);
	exchange_round(t, s->pattern, 0, test_alloc(t, MAX_LEN));
	CHECK_OK(fisched_pattern_wait(s->pattern));
	check_run(s);
}

static uint64_t peak_address_space(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	uint64_t kib = 0;
	char line[256];

	CHECK(status);
	while (!kib && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "VmPeak:", 7))
			kib = strtoull(line + 7, NULL, 10);
	}
	fclose(status);
	CHECK(kib);
	return kib * TEST_KIB;
}

/*
 * Rank 0 is told of four billion ranks, and the other four, its children in the tree, that
 * they are leaves.  So it does all that it would in such a job, on less than a bit a rank.
 */
static void no_state_for_each_rank(struct test *t)
{
	struct fisched_pattern_attr attr = attr_of(t, 0);
	uint64_t before = peak_address_space();
	char *data = test_alloc(t, MAX_LEN);
	struct subject *s;

	attr.addrs = NULL;
	if (t->rank == 0)
		attr.num_ranks = UINT32_MAX - 1;
	s = open_subject_with(t, 64, &attr);
	for (int round = 0; round < 5; round++)
		exchange_round(t, s->pattern, round, data);
	get(s, 0, 2, piece_of(0, 0, 8));
	get(s, 3, 0, piece_of(0, 0, 8));
	COMMIT(s);
	run_and_check(s);
	CHECK(peak_address_space() - before < UINT32_MAX / 8);
}

static const struct test_case cases[] = {
	{ .name = "exchanges_of_1", .run = random_exchanges, .ranks = 1 },
	{ .name = "exchanges_of_2", .run = random_exchanges, .ranks = 2 },
	{ .name = "exchanges_of_7", .run = random_exchanges, .ranks = 7, .flags = TEST_QUICK },
	TEST_CASE(a_space_is_used_again, 6, 0),
	TEST_CASE(exchange_during_a_run, 2, TEST_QUICK),
	TEST_CASE(no_state_for_each_rank, 5, 0),
};

TEST_SUITE(dynamic_suite, cases);
