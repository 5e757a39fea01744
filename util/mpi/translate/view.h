/* A user's buffer as a plan sees it: regions of bytes, which may have the layout of a datatype. */
#ifndef LAYER_VIEW_H
#define LAYER_VIEW_H

#include "util/mpi/translate/args.h"
#include "util/mpi/translate/datatype.h"

/* A view of up to this many blocks allocates nothing. */
#define VIEW_ROOM 32

struct view {
	struct plan_side side;
	struct type *type; /* the last that it has met, or NULL */
	const void *first; /* a byte of the user's data, or NULL if there is none */
};

/*
 * Each fills in a view that is zeroed but for its type, which spares a look-up if it is the right
 * one.  The view must be freed even if they return an error class.
 */

/* `num_blocks` blocks of side->count elements. */
int view_equal(struct view *view, const struct side *side, uint32_t num_blocks);
/* A block for each peer.  Those of a neighbour that does not exist are empty. */
int view_blocks(struct view *view, const struct side *side, enum spread spread, uint32_t num_peers,
		const struct fisched_neighbor *neighbors, struct fi_sched_region room[VIEW_ROOM]);

static inline void view_free(struct view *view, const struct fi_sched_region *room)
{
	if (unlikely(view->side.blocks) && view->side.blocks != room)
		free(view->side.blocks);
}

#endif
