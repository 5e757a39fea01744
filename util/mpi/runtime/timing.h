/* What the report says of each collective and range of sizes.  It is kept only if asked for. */
#ifndef LAYER_TIMING_H
#define LAYER_TIMING_H

#include "util/lib/base/table.h"
#include "util/mpi/runtime/collectives.h"
#include "util/mpi/runtime/layer.h"

#define TIMING_NO_ROW UINT32_MAX

enum link {
	LINK_SELF,
	LINK_SHM,
	LINK_CORE,
	LINK_BOTH,
	LINK_LIBRARY,
};

struct timing_key {
	uint8_t collective;
	uint8_t form;
	uint8_t range;
	uint8_t link;
	char how[124]; /* the algorithm, or why the library got the calls */
};

struct timing_sums {
	uint64_t calls, bytes;
	uint64_t in_background; /* calls that were over when the program first asked */
	double seconds;
};

struct timing_row {
	struct timing_key key;
	struct timing_sums sums;
};

/* The rows are under the layer's lock. */
extern struct timing {
	bool is_on;
	double since;
	struct table keys;
	ARRAY_OF(struct timing_row);
} timing;

void timing_open(void);
void timing_close(void);

/* Finds or adds a row.  TIMING_NO_ROW, which timing_add ignores, without memory. */
uint32_t timing_find_row(enum collective collective, enum form form, uint64_t size, enum link link,
			 const char *how);
void timing_add(uint32_t row, struct timing_sums sums);

/* Collective over the world: rank 0 gets the sums of all. */
void timing_gather(void);

/* The largest size in a range: 0, then 16 and four times as much in each. */
static inline uint64_t timing_range_end(unsigned int range)
{
	return range ? UINT64_C(4) << 2 * range : 0;
}

/* In timing_table.c.  `ranks` have added to the rows. */
void timing_print(uint32_t ranks);
void timing_write_csv(const char *path);

#endif
