/* The hashed queues must always choose what a search of two plain arrays would. */
#include <criterion/criterion.h>

#include "proto/proto.h"
#include "prov/sched/test/random.h"

TestSuite(match, .timeout = 60);

#define STEPS 20000
#define PEERS 3

static struct sched_peer peers[PEERS];
static struct sched_match match;

/* Never reused, so that every entry has its own address. */
static struct sched_posted receives[STEPS];
static struct sched_early messages[STEPS];

/* The model: entries, oldest first. */
struct queue {
	void *entries[STEPS];
	size_t count;
};

static struct queue posted, early;
static size_t matches;

static void insert_at(struct queue *queue, size_t index, void *entry)
{
	memmove(&queue->entries[index + 1], &queue->entries[index],
		(queue->count++ - index) * sizeof(void *));
	queue->entries[index] = entry;
}

static void *take_at(struct queue *queue, size_t index)
{
	void *entry = queue->entries[index];

	memmove(&queue->entries[index], &queue->entries[index + 1],
		(--queue->count - index) * sizeof(void *));
	return entry;
}

static bool fits(const struct sched_posted *receive, const struct sched_early *message)
{
	const struct sched_pattern *pattern = &receive->pattern;

	return (!pattern->peer || pattern->peer == message->key.peer) &&
	       pattern->channel == message->key.channel &&
	       (pattern->tag | pattern->ignore) == (message->key.tag | pattern->ignore);
}

static struct sched_key random_key(unsigned int tags)
{
	static const uint32_t spaces[] = { 0, 1, UINT32_MAX };
	struct sched_key key = { .peer = &peers[random_below(PEERS)] };
	uint32_t space = spaces[random_below(3)];

	key.channel = sched_channel(space, random_below(2));
	key.tag = random_below(tags);
	key.tag |= (uint64_t)random_below(2) << 63;
	return key;
}

static void post(struct sched_posted *receive, struct sched_key key, unsigned int wild_percent)
{
	static const uint64_t masks[] = { 1, 6, 1ULL << 63, UINT64_MAX };
	struct sched_early *expected = NULL;

	receive->pattern = (struct sched_pattern){ key.peer, key.channel, key.tag, 0 };
	if (random_below(100) < wild_percent)
		receive->pattern.peer = NULL;
	if (random_below(100) < wild_percent)
		receive->pattern.ignore = masks[random_below(4)];
	for (size_t i = 0; i < early.count && !expected; i++)
		expected = fits(receive, early.entries[i]) ? take_at(&early, i) : NULL;

	if (sched_match_find_early(&match, &receive->pattern) != expected)
		cr_assert_fail("the receive of step %td is mismatched", receive - receives);
	if (expected) {
		sched_match_remove_early(&match, expected);
		matches++;
	} else {
		sched_match_post(&match, receive);
		insert_at(&posted, posted.count, receive);
	}
}

static void arrive(struct sched_early *message, struct sched_key key)
{
	struct sched_posted *expected = NULL;

	message->key = key;
	for (size_t i = 0; i < posted.count && !expected; i++)
		expected = fits(posted.entries[i], message) ? take_at(&posted, i) : NULL;

	if (sched_match_find_posted(&match, key) != expected)
		cr_assert_fail("the message of step %td is mismatched", message - messages);
	if (expected) {
		sched_match_unpost(&match, expected);
		matches++;
	} else {
		sched_match_add_early(&match, message);
		insert_at(&early, early.count, message);
	}
}

/* A failed run leaves a twin in the place of its receive; a cancelled one does not. */
static void withdraw_receive(struct sched_posted *twin)
{
	size_t index = random_below(posted.count);
	struct sched_posted *receive = take_at(&posted, index);

	if (random_below(2)) {
		sched_match_post_ahead(&match, twin, receive);
		insert_at(&posted, index, twin);
	}
	sched_match_unpost(&match, receive);
}

static void unpost(struct sched_hash_node *node, void *count)
{
	sched_match_unpost(&match, container_of(node, struct sched_posted, node));
	++*(size_t *)count;
}

static void compare_with_model(unsigned int tags, unsigned int wild_percent)
{
	size_t left = 0;

	cr_assert_eq(sched_match_init(&match), 0);
	for (size_t i = 0; i < STEPS; i++) {
		/* In tides, so that each queue in turn grows long and then drains. */
		unsigned int posting_percent = (i + 1000) / 2000 % 2 ? 80 : 20;
		unsigned int choice = random_below(20);

		if (choice == 0 && posted.count)
			withdraw_receive(&receives[i]);
		else if (choice == 1 && early.count)
			sched_match_remove_early(&match,
						 take_at(&early, random_below(early.count)));
		else if (random_below(100) < posting_percent)
			post(&receives[i], random_key(tags), wild_percent);
		else
			arrive(&messages[i], random_key(tags));
	}
	cr_assert_gt(matches, STEPS / 10);
	sched_match_walk_posted(&match, unpost, &left);
	cr_assert_eq(left, posted.count);
	cr_assert(!match.num_wild && !match.posted.count);
	sched_match_free(&match);
}

Test(match, exact_receives_with_equal_tags)
{
	compare_with_model(1, 0);
}

Test(match, a_few_wildcards_among_many_tags)
{
	compare_with_model(30, 2);
}

Test(match, many_wildcards_among_a_few_tags)
{
	compare_with_model(8, 40);
}
