/* FI_SCHED_COLL_ALGORITHM and FI_SCHED_COLL_TUNING.  A file is read once, unless either changes. */
#ifndef COLL_SETTINGS_H
#define COLL_SETTINGS_H

#include <stdbool.h>

#include <fisched/coll.h>

#define COLL_CAUSE_SIZE 1024

/* What they come to.  Ranks whose hashes differ would choose differently, and hang. */
struct coll_settings {
	uint64_t forced_hash, tuned_hash;
	uint64_t hash; /* of both */
	bool file_is_bad;
	char cause[COLL_CAUSE_SIZE]; /* of a failure */
};

int coll_read_settings(struct coll_settings *settings);
/* Gives the layout the rules that hold for its ranks and hosts. */
int coll_take_rules(struct fisched_layout *layout);

#endif
