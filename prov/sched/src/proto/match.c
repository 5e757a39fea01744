#include "proto/match.h"

int sched_match_init(struct sched_match *match)
{
	int ret;

	sched_list_init(&match->masked);
	sched_list_init(&match->arrivals);
	ret = sched_hash_init(&match->posted);
	if (!ret)
		ret = sched_hash_init(&match->early_by_source);
	return ret ? ret : sched_hash_init(&match->early_by_tag);
}

void sched_match_free(struct sched_match *match)
{
	sched_hash_free(&match->posted);
	sched_hash_free(&match->early_by_source);
	sched_hash_free(&match->early_by_tag);
}

static bool matches(const struct sched_pattern *pattern, const struct sched_key *key)
{
	return pattern->channel == key->channel &&
	       !((pattern->tag ^ key->tag) & ~pattern->ignore) &&
	       (!pattern->peer || pattern->peer == key->peer);
}

void sched_match_post_ahead(struct sched_match *match, struct sched_posted *twin,
			    struct sched_posted *posted)
{
	*twin = *posted;
	sched_list_append(&posted->node.entry, &twin->node.entry);
	match->num_wild += sched_pattern_is_wild(&twin->pattern);
	match->posted.count += !twin->pattern.ignore;
}

SCHED_NOINLINE struct sched_posted *
sched_match_find_wild(struct sched_match *match, struct sched_key key, struct sched_posted *best)
{
	struct sched_posted *any = sched_match_find_exact(match, NULL, key.channel, key.tag);

	if (any && (!best || any->order < best->order))
		best = any;
	sched_list_for_each (at, &match->masked) {
		struct sched_posted *masked = container_of(at, struct sched_posted, node.entry);

		if (best && masked->order > best->order)
			break;
		if (matches(&masked->pattern, &key))
			return masked;
	}
	return best;
}

void sched_match_walk_posted(struct sched_match *match,
			     void (*visit)(struct sched_hash_node *node, void *arg), void *arg)
{
	sched_hash_walk(&match->posted, visit, arg);
	sched_list_for_each_safe (at, &match->masked)
		visit(container_of(at, struct sched_hash_node, entry), arg);
}

void sched_match_add_early(struct sched_match *match, struct sched_early *early)
{
	const struct sched_key *key = &early->key;

	sched_hash_insert(&match->early_by_source, &early->by_source,
			  sched_match_hash(key->peer, key->channel, key->tag));
	sched_hash_insert(&match->early_by_tag, &early->by_tag,
			  sched_match_hash(NULL, key->channel, key->tag));
	sched_list_append(&match->arrivals, &early->arrival);
}

void sched_match_remove_early(struct sched_match *match, struct sched_early *early)
{
	sched_hash_remove(&match->early_by_source, &early->by_source);
	sched_hash_remove(&match->early_by_tag, &early->by_tag);
	sched_list_remove(&early->arrival);
}

struct sched_early *sched_match_find_early(struct sched_match *match,
					   const struct sched_pattern *pattern)
{
	uint64_t hash = sched_match_hash(pattern->peer, pattern->channel, pattern->tag);
	struct sched_list *candidates = &match->arrivals;
	size_t entry = offsetof(struct sched_early, arrival);

	if (!pattern->ignore && pattern->peer) {
		candidates = sched_hash_bucket(&match->early_by_source, hash);
		entry = offsetof(struct sched_early, by_source.entry);
	} else if (!pattern->ignore) {
		candidates = sched_hash_bucket(&match->early_by_tag, hash);
		entry = offsetof(struct sched_early, by_tag.entry);
	}
	sched_list_for_each (at, candidates) {
		struct sched_early *early = (struct sched_early *)((char *)at - entry);

		if (matches(pattern, &early->key))
			return early;
	}
	return NULL;
}
