/* What only libfisched's own parts may ask of the algorithms. */
#ifndef COLL_BY_BLOCK_H
#define COLL_BY_BLOCK_H

#include <stdbool.h>

#include <fisched/coll.h>

/*
 * As fisched_coll_choose, for a collective that has tables or neighbours.  NULL unless each
 * operation of that algorithm moves one whole block.  The choice holds for mean blocks in the
 * range.
 */
const char *coll_choose_by_block(const struct fisched_layout *layout,
				 const struct fisched_coll *coll, uint64_t *least, uint64_t *most,
				 bool *is_padded);

#endif
