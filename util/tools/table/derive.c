/*
 * Simulates a grid of machines and sizes, and covers it with rows.  The first row that fits a call
 * wins, so each is a box from the origin.  The box that is taken next is the one that has most of
 * the points still open, with one algorithm that is nearly the best at all of them.
 */
#include <err.h>
#include <math.h>
#include <sys/param.h>

#include "util/lib/base/array.h"
#include "util/tools/table/table.h"

/* It leaves room for the points between those of the grid. */
#define TOLERANCE 1.07
/* Caches differ from one processor to the next by more than this. */
#define TOLERANCE_OF_CACHES 1.2
/* Sizes are 8 times a power of two, and one in so many is simulated. */
#define SIZES 23
#define SIZE_STEP 2

/*
 * Most between the powers of two are odd, which is the worst for a tree that ignores hosts.  The
 * last is for the counts just short of the range's end, which are no powers of two.
 */
static const uint32_t host_counts[] = { 1,
					2,
					3,
					4,
					6,
					8,
					11,
					16,
					23,
					32,
					45,
					64,
					91,
					128,
					181,
					256,
					363,
					512,
					725,
					SIMULATED_HOSTS,
					SIMULATED_HOSTS + 1 };
static const uint32_t rank_counts[] = { 1,
					2,
					3,
					4,
					6,
					8,
					11,
					16,
					23,
					32,
					45,
					64,
					91,
					128,
					181,
					SIMULATED_PER_HOST,
					SIMULATED_PER_HOST + 1 };

#define HOST_COUNTS countof(host_counts)
#define RANK_COUNTS countof(rank_counts)

struct cell {
	struct point point;
	bool is_open; /* it has times, and no row yet */
	bool is_copy;
};

/* The points of one family, on one kind of machine. */
struct grid {
	const struct family *family;
	bool uses_network;
	bool has_levels; /* those that have are derived last, since they choose again */
	struct cell cells[HOST_COUNTS][RANK_COUNTS][SIZES];
};

struct box {
	size_t hosts, ranks, size; /* the last of each */
	uint32_t algorithm;
	bool needs_power_of_two;
	int points;
};

struct derivation {
	struct simulation simulation;
	ARRAY_OF(struct coll_choice) rows;
};

static uint64_t bytes_of(const struct family *family, size_t size)
{
	return family->most_bytes ? UINT64_C(8) << size : size;
}

static struct point point_at(const struct grid *grid, uint32_t hosts, uint32_t per_host,
			     size_t size)
{
	return (struct point){ .family = grid->family,
			       .uses_network = grid->uses_network,
			       .hosts = hosts,
			       .per_host = per_host,
			       .bytes = bytes_of(grid->family, size) };
}

/* A time is close to linear in the bytes. */
static void interpolate(struct cell *cell, const struct point *below, const struct point *above)
{
	double share =
		(double)(cell->point.bytes - below->bytes) / (double)(above->bytes - below->bytes);

	cell->point.best = INFINITY;
	for (int i = 0; i < MOST_ALGORITHMS; i++) {
		cell->point.times[i] = (1 - share) * below->times[i] + share * above->times[i];
		cell->point.best = MIN(cell->point.best, cell->point.times[i]);
	}
	cell->is_open = isfinite(cell->point.best);
}

/* False if the machine is too large at every size. */
static bool simulate_sizes(struct grid *grid, struct cell *cells, uint32_t hosts, uint32_t per_host,
			   const struct simulation *simulation)
{
	bool any = false;

	for (size_t size = 0; size < SIZES; size++) {
		struct cell *cell = &cells[size];

		cell->point = point_at(grid, hosts, per_host, size);
		cell->is_open = !(size % SIZE_STEP) && point_is_in_range(&cell->point) &&
				point_simulate(&cell->point, simulation, NULL);
		any |= cell->is_open;
	}
	for (size_t size = 1; size + 1 < SIZES; size += SIZE_STEP)
		if (cells[size - 1].is_open && cells[size + 1].is_open)
			interpolate(&cells[size], &cells[size - 1].point, &cells[size + 1].point);
	return any;
}

static bool is_on_grid(const struct grid *grid, uint32_t hosts, uint32_t per_host)
{
	return grid->has_levels == (hosts > 1 && per_host > 1);
}

static void simulate_grid(struct grid *grid, const struct simulation *simulation)
{
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic)
#endif
	for (size_t h = 0; h < HOST_COUNTS; h++) {
		for (size_t r = 0; r < RANK_COUNTS; r++) {
			uint32_t hosts = host_counts[h], per_host = rank_counts[r];

			if (is_on_grid(grid, hosts, per_host) &&
			    !simulate_sizes(grid, grid->cells[h][r], hosts, per_host, simulation) &&
			    hosts * per_host > 2)
				break;
		}
	}
}

static bool is_for(const struct box *box, const struct cell *cell)
{
	return cell->is_open && (!box->needs_power_of_two || powerof2(point_ranks(&cell->point)));
}

/* The open points in the box, or -1 if its algorithm does not do for one.  It may close them. */
static int count_points(struct grid *grid, const struct box *box, bool closes)
{
	double tolerance =
		grid->has_levels && !grid->uses_network ? TOLERANCE_OF_CACHES : TOLERANCE;
	int count = 0;

	for (size_t h = 0; h <= box->hosts; h++) {
		for (size_t r = 0; r <= box->ranks; r++) {
			for (struct cell *cell = grid->cells[h][r];
			     cell <= grid->cells[h][r] + box->size; cell++) {
				if (!is_for(box, cell))
					continue;
				if (cell->point.times[box->algorithm] >
				    cell->point.best * tolerance)
					return -1;
				cell->is_open = !closes;
				count++;
			}
		}
	}
	return count;
}

/* Of equal boxes it keeps the first, which is the smallest. */
static void try_boxes(struct grid *grid, struct box box, struct box *best)
{
	for (box.hosts = 0; box.hosts < HOST_COUNTS; box.hosts++) {
		for (box.ranks = 0; box.ranks < RANK_COUNTS; box.ranks++) {
			for (box.size = 0; box.size < SIZES; box.size++) {
				box.points = count_points(grid, &box, false);
				if (box.points < 0)
					break;
				if (box.points > best->points)
					*best = box;
			}
			if (!box.size)
				break;
		}
		if (!box.ranks)
			break;
	}
}

static struct box best_box(struct grid *grid)
{
	struct box best = { 0 };

	for (int only_powers = 0; only_powers < 2; only_powers++)
		for (uint32_t i = 0; fisched_coll_algorithm(grid->family->kind, i); i++)
			try_boxes(grid,
				  (struct box){ .algorithm = i, .needs_power_of_two = only_powers },
				  &best);
	return best;
}

static bool was_simulated(const struct cell *cell)
{
	return cell->is_open && !cell->is_copy;
}

/* The nearest point of that size that was simulated on no larger a machine. */
static const struct cell *find_model(const struct grid *grid, size_t h, size_t r, size_t size)
{
	/* An alltoall's agents are as busy on a machine of the same proportions. */
	for (size_t down = 2; grid->family->kinds & ALLTOALL && down <= MIN(h, r); down += 2)
		if (was_simulated(&grid->cells[h - down][r - down][size]))
			return &grid->cells[h - down][r - down][size];

	for (size_t distance = 0; distance <= h + r; distance++) {
		for (size_t down = MIN(distance, h) + 1; down-- && distance - down <= r;) {
			const struct cell *cell =
				&grid->cells[h - down][r - (distance - down)][size];

			/* One that is a power of two does not stand for one that is not. */
			if (was_simulated(cell) &&
			    powerof2(point_ranks(&cell->point)) ==
				    powerof2(host_counts[h] * rank_counts[r]))
				return cell;
		}
	}
	return NULL;
}

/* A pipeline needs more bytes for more ranks, so it has to do for the same share of each too. */
static void allow_for_shares(struct point *copy, const struct cell *model, size_t size)
{
	const struct point *share = &model->point;

	for (uint32_t ranks = 2 * point_ranks(share);
	     ranks <= point_ranks(copy) && size-- && (--model)->is_open; ranks *= 2)
		share = &model->point;
	for (int i = 0; i < MOST_ALGORITHMS; i++)
		copy->times[i] = MAX(copy->times[i] / copy->best, share->times[i] / share->best);
	copy->best = INFINITY;
	for (int i = 0; i < MOST_ALGORITHMS; i++)
		copy->best = MIN(copy->best, copy->times[i]);
}

/* A machine that is too large to simulate is taken to be like the nearest one that is not. */
static void extrapolate(struct grid *grid)
{
	for (size_t i = 0; i < HOST_COUNTS * RANK_COUNTS * SIZES; i++) {
		size_t h = i / SIZES / RANK_COUNTS, r = i / SIZES % RANK_COUNTS, size = i % SIZES;
		struct cell *cell = &grid->cells[h][r][size];
		struct point point = point_at(grid, host_counts[h], rank_counts[r], size);
		const struct cell *model;

		if (cell->is_open || !is_on_grid(grid, point.hosts, point.per_host) ||
		    !point_is_in_range(&point) || !(model = find_model(grid, h, r, size)))
			continue;
		*cell = (struct cell){ model->point, true, true };
		cell->point.hosts = point.hosts;
		cell->point.per_host = point.per_host;
		if (grid->family->kinds & (SCAN | EXSCAN))
			allow_for_shares(&cell->point, model, size);
	}
}

/* Halfway to the next. */
static uint32_t limit_after(const uint32_t *counts, size_t index, size_t count)
{
	return index + 1 < count ? (uint32_t)sqrt(counts[index] * counts[index + 1]) :
				   counts[index];
}

static void add_row(struct derivation *derivation, const struct grid *grid, const struct box *box)
{
	const struct family *family = grid->family;
	uint64_t bytes = bytes_of(family, box->size);
	struct coll_choice row = {
		.kinds = family->kinds,
		.traits = (grid->uses_network ? NETWORK : SHM) |
			  (box->needs_power_of_two ? POW2 : 0) | (grid->has_levels ? LEVELS : FLAT),
		.max_ranks = ANY,
		.max_hosts = limit_after(host_counts, box->hosts, HOST_COUNTS),
		.max_per_host = limit_after(rank_counts, box->ranks, RANK_COUNTS),
		.max_bytes = bytes >= family->most_bytes ? ANY_LEN : bytes + bytes / 2,
		.algorithm = fisched_coll_algorithm(family->kind, box->algorithm),
	};
	char limit[24] = "ANY_LEN";

	if (row.max_bytes != ANY_LEN)
		snprintf(limit, sizeof(limit), "%ju", (uintmax_t)row.max_bytes);
	printf("\t{ %s, %s%s%s, ANY, %u, %u, %s, \"%s\" },\n", family->name,
	       grid->uses_network ? "NETWORK" : "SHM", grid->has_levels ? " | LEVELS" : " | FLAT",
	       box->needs_power_of_two ? " | POW2" : "", row.max_hosts, row.max_per_host, limit,
	       row.algorithm);
	/* In place of the row that ends the table. */
	derivation->rows.items[derivation->rows.count - 1] = row;
	if (!array_append(&derivation->rows, (struct coll_choice){ 0 }))
		err(EXIT_FAILURE, NULL);
}

static void cover(struct derivation *derivation, const struct family *family, bool uses_network,
		  bool has_levels)
{
	struct grid *grid = calloc(1, sizeof(*grid));

	if (!grid)
		err(EXIT_FAILURE, NULL);
	grid->family = family;
	grid->uses_network = uses_network;
	grid->has_levels = has_levels;
	derivation->simulation.rows = derivation->rows.items;
	simulate_grid(grid, &derivation->simulation);
	extrapolate(grid);
	for (struct box box; (box = best_box(grid)).points;) {
		count_points(grid, &box, true);
		add_row(derivation, grid, &box);
	}
	fflush(stdout);
	free(grid);
}

void derive(uint64_t most_ops)
{
	struct derivation derivation = { .simulation.most_ops = most_ops };

	if (!array_append(&derivation.rows, (struct coll_choice){ 0 }))
		err(EXIT_FAILURE, NULL);
	printf("/* The output of \"fi_sched_table derive %ju\": see fi_sched_internals(7). */\n"
	       "#include \"util/lib/coll/choose.h\"\n\n"
	       "/* clang-format off */\n"
	       "const struct coll_choice coll_simulated[] = {\n",
	       (uintmax_t)most_ops);
	for (int has_levels = 0; has_levels < 2; has_levels++)
		for (size_t i = 0; i < num_families; i++)
			for (int uses_network = 0; uses_network < 2; uses_network++)
				cover(&derivation, &families[i], uses_network, has_levels);
	printf("\t{ 0 },\n};\n/* clang-format on */\n");
	array_free(&derivation.rows);
}
