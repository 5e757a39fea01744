/* A user's choices of algorithms, which come before the built-in table: see fi_sched_tuning(5). */
#ifndef COLL_RULES_H
#define COLL_RULES_H

#include "util/lib/base/array.h"
#include "util/lib/coll/layout.h"
#include "util/lib/coll/settings.h"

#define COLL_LIBRARY "library"
#define COLL_TUNING_VERSION 1

struct coll_range {
	uint64_t least, most;
};

struct coll_rule {
	struct coll_range ranks, hosts, bytes;
	const struct coll_algorithm *algorithm; /* NULL for the MPI library */
	enum fisched_coll_kind kind;
	bool is_forced; /* by FI_SCHED_COLL_ALGORITHM */
};

struct coll_rules {
	ARRAY_OF(struct coll_rule);
};

static inline bool coll_range_has(struct coll_range range, uint64_t value)
{
	return value >= range.least && value <= range.most;
}

/* Whether all ranks of a call know one length for it, on which a choice can depend. */
static inline bool coll_has_common_len(enum fisched_coll_kind kind)
{
	return kind != FISCHED_BARRIER && kind != FISCHED_GATHERV && kind != FISCHED_SCATTERV &&
	       kind != FISCHED_ALLTOALLV && kind != FISCHED_NEIGHBOR;
}

/* Whether the first rule for the call names the MPI library.  A file's hold for blocking calls. */
static inline bool coll_wants_library(const struct fisched_layout *layout,
				      enum fisched_coll_kind kind, uint64_t len, bool is_blocking)
{
	for (uint32_t i = layout->first_rule[kind]; i < layout->first_rule[kind + 1]; i++) {
		const struct coll_rule *rule = &layout->rules[i];

		if (coll_range_has(rule->bytes, len) &&
		    (rule->algorithm || rule->is_forced || is_blocking))
			return !rule->algorithm;
	}
	return false;
}

/* Each adds rules, or fails and says why in COLL_CAUSE_SIZE bytes. */

int coll_parse_list(struct coll_rules *rules, const char *text, char *cause);
int coll_parse_file(struct coll_rules *rules, const char *path, char *cause);

#endif
