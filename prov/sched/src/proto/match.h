/*
 * The two matching queues: posted receives, and messages that came early.
 * Both are hashed, so only receives that ignore tag bits cost a search.
 */
#ifndef SCHED_MATCH_H
#define SCHED_MATCH_H

#include "base/hash.h"

struct sched_peer;

/* Tagged and untagged messages never meet, so each space has a channel for either. */
static inline uint64_t sched_channel(uint32_t space, bool tagged)
{
	return (uint64_t)space << 1 | tagged;
}

struct sched_key {
	struct sched_peer *peer;
	uint64_t channel;
	uint64_t tag;
};

struct sched_pattern {
	struct sched_peer *peer; /* NULL for any */
	uint64_t channel;
	uint64_t tag;
	uint64_t ignore;
};

struct sched_posted {
	struct sched_hash_node node;
	struct sched_pattern pattern;
	uint64_t order;
};

struct sched_early {
	struct sched_hash_node by_source;
	struct sched_hash_node by_tag;
	struct sched_list arrival;
	struct sched_key key;
};

struct sched_match {
	struct sched_hash posted;
	size_t num_wild; /* posted receives for any peer, or that ignore tag bits */
	uint64_t next_order;
	struct sched_list masked; /* posted receives that ignore tag bits */
	struct sched_hash early_by_source;
	struct sched_hash early_by_tag;
	struct sched_list arrivals;
};

/* Takes a zeroed match.  After a failure it still needs sched_match_free. */
int sched_match_init(struct sched_match *match);
void sched_match_free(struct sched_match *match);

static inline uint64_t sched_match_hash(const struct sched_peer *peer, uint64_t channel,
					uint64_t tag)
{
	return sched_hash_of(tag, (uintptr_t)peer + (channel << 24));
}

static inline bool sched_pattern_is_wild(const struct sched_pattern *pattern)
{
	return !pattern->peer || pattern->ignore;
}

static inline void sched_match_post(struct sched_match *match, struct sched_posted *posted)
{
	const struct sched_pattern *pattern = &posted->pattern;

	posted->order = match->next_order++;
	match->num_wild += sched_pattern_is_wild(pattern);
	if (pattern->ignore)
		sched_list_append(&match->masked, &posted->node.entry);
	else
		sched_hash_insert(&match->posted, &posted->node,
				  sched_match_hash(pattern->peer, pattern->channel, pattern->tag));
}

static inline void sched_match_unpost(struct sched_match *match, struct sched_posted *posted)
{
	match->num_wild -= sched_pattern_is_wild(&posted->pattern);
	if (posted->pattern.ignore)
		sched_list_remove(&posted->node.entry);
	else
		sched_hash_remove(&match->posted, &posted->node);
}

/* Posts `twin` with the same pattern, just ahead of `posted` in the matching order. */
void sched_match_post_ahead(struct sched_match *match, struct sched_posted *twin,
			    struct sched_posted *posted);

static inline struct sched_posted *sched_match_find_exact(struct sched_match *match,
							  const struct sched_peer *peer,
							  uint64_t channel, uint64_t tag)
{
	sched_list_for_each (
		at, sched_hash_bucket(&match->posted, sched_match_hash(peer, channel, tag))) {
		struct sched_posted *posted = container_of(at, struct sched_posted, node.entry);

		if (posted->pattern.tag == tag && posted->pattern.peer == peer &&
		    posted->pattern.channel == channel)
			return posted;
	}
	return NULL;
}

struct sched_posted *sched_match_find_wild(struct sched_match *match, struct sched_key key,
					   struct sched_posted *best);

/* The first receive posted that matches, or NULL. */
static inline struct sched_posted *sched_match_find_posted(struct sched_match *match,
							   struct sched_key key)
{
	struct sched_posted *posted = sched_match_find_exact(match, key.peer, key.channel, key.tag);

	return match->num_wild ? sched_match_find_wild(match, key, posted) : posted;
}

/* Calls visit on every posted receive.  It may unpost that one, and no other. */
void sched_match_walk_posted(struct sched_match *match,
			     void (*visit)(struct sched_hash_node *node, void *arg), void *arg);

void sched_match_add_early(struct sched_match *match, struct sched_early *early);
void sched_match_remove_early(struct sched_match *match, struct sched_early *early);
/* The first message to arrive that matches, or NULL. */
struct sched_early *sched_match_find_early(struct sched_match *match,
					   const struct sched_pattern *pattern);

#endif
