/*
 * Declared communication patterns: see fisched_pattern(3).
 */
#ifndef FISCHED_PATTERN_H
#define FISCHED_PATTERN_H

#include <fisched/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fisched_pattern;

/* Arrays have numbers below this. */
#define FISCHED_PATTERN_ARRAYS 256U

/* Flags that choose how large pieces move.  With neither, a commit measures. */
#define FISCHED_PATTERN_TWO_SIDED (1U << 0)
#define FISCHED_PATTERN_ONE_SIDED (1U << 1)

struct fisched_pattern_attr {
	const struct fi_info *info; /* of the endpoint */
	struct fid_domain *domain;
	struct fid_ep *ep;
	const fi_addr_t
		*addrs; /* of each rank, and not copied; NULL if a rank is its own address */
	uint32_t num_ranks;
	uint32_t rank;
	uint32_t space; /* a matching space for this pattern alone, and not 0 */
	uint32_t flags;
};

/* Where a piece lies.  Its blocks start stride bytes apart. */
struct fisched_extent {
	uint32_t array;
	size_t offset;
	size_t stride;
};

/* count blocks of len bytes.  With count and both strides left at 0, it is one block. */
struct fisched_piece {
	struct fisched_extent from;
	struct fisched_extent to;
	size_t len;
	size_t count;
};

/* The ranks in row-major order. */
struct fisched_grid {
	uint32_t num_dims;
	const uint32_t *dims;
	uint32_t periodic; /* bit d is set if dimension d wraps round */
};

struct fisched_message {
	uint32_t source;
	size_t len;
	const void *data;
};

/* What an exchange brought.  Later versions may add fields. */
struct fisched_inbox {
	const struct fisched_message *messages;
	size_t count;
	uint64_t total; /* the messages of all ranks together */
};

/* What the last commit did on this rank.  Later versions may add fields. */
struct fisched_pattern_stats {
	const char *collective; /* the name of the one that runs the pattern, or NULL */
	size_t sends;		/* messages with data in each run, if there is no collective */
	size_t reads;		/* one-sided transfers in each run */
	size_t ranks_told;	/* those that had to hear of changed declarations */
	uint64_t two_sided_ns;	/* the same on all ranks, and 0 if nothing was measured */
	uint64_t one_sided_ns;
};

int fisched_pattern_open(const struct fisched_pattern_attr *attr, struct fisched_pattern **pattern);
int fisched_pattern_close(struct fisched_pattern *pattern);

/* Declaring.  These call no other rank. */
int fisched_pattern_array(struct fisched_pattern *pattern, uint32_t array, void *base, size_t len);
int fisched_pattern_put(struct fisched_pattern *pattern, uint32_t rank,
			const struct fisched_piece *piece);
int fisched_pattern_get(struct fisched_pattern *pattern, uint32_t rank,
			const struct fisched_piece *piece);
int fisched_pattern_shift(struct fisched_pattern *pattern, const struct fisched_grid *grid,
			  const int *steps, const struct fisched_piece *piece);
/* Drops this rank's declarations about one rank, or about all for FISCHED_ANY_RANK. */
int fisched_pattern_clear(struct fisched_pattern *pattern, uint32_t rank);

/* Every rank commits and runs.  The test gives -FI_EAGAIN until the run is over. */
int fisched_pattern_commit(struct fisched_pattern *pattern);
int fisched_pattern_start(struct fisched_pattern *pattern);
int fisched_pattern_test(struct fisched_pattern *pattern);
int fisched_pattern_wait(struct fisched_pattern *pattern);

/* Dynamic patterns: a post keeps a copy of a message, until every rank calls the exchange. */
int fisched_pattern_post(struct fisched_pattern *pattern, uint32_t rank, const void *data,
			 size_t len);
int fisched_pattern_exchange(struct fisched_pattern *pattern, const struct fisched_inbox **inbox);

/* Why the last call that failed did so. */
const char *fisched_pattern_error(const struct fisched_pattern *pattern);
const struct fisched_pattern_stats *fisched_pattern_stats(const struct fisched_pattern *pattern);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_PATTERN_H */
