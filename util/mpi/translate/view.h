/*
 * A user's buffer as a graph sees it: blocks of bytes from a base address.  If a
 * datatype is not dense, those lie in a stage, which is packed and unpacked.
 */
#ifndef LAYER_VIEW_H
#define LAYER_VIEW_H

#include "util/mpi/translate/args.h"
#include "util/mpi/translate/datatype.h"

/* A view of up to this many blocks allocates nothing. */
#define VIEW_ROOM 32

struct stage;

struct view {
	void *base;
	uint64_t len;		      /* of each block, if they are equal */
	struct fisched_block *blocks; /* else one for each peer */
	struct stage *stage;
	struct type *type;
	const void *first; /* a byte of the user's data, or NULL if there is none */
};

/* Each fills in a zeroed view, which must be freed even if it returns an error class. */

/* `num_blocks` blocks of side->count elements. */
int view_equal(struct view *view, const struct side *side, uint32_t num_blocks);
/* A block for each peer.  Those of a neighbour that is MPI_PROC_NULL are empty. */
int view_blocks(struct view *view, const struct side *side, enum spread spread, uint32_t num_peers,
		const struct fisched_neighbor *neighbors, struct fisched_block room[VIEW_ROOM]);

void view_free(struct view *view, const struct fisched_block *room);

int stage_pack(const struct stage *stage);
int stage_unpack(const struct stage *stage);
void stage_free(struct stage *stage);

#endif
