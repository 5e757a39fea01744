/*
 * Blurs an RGB image that is split into bands of rows, with three kinds of halo: see mpix_halo(3).
 * The test case is that of Besnard, Malony, Shende, Pérache, Carribault and Jaeger, "An MPI
 * Halo-Cell Implementation for Zero-Copy Abstraction".  As in their model, the image wraps around.
 *
 * MPI's default error handler ends the job if a call fails.
 */
#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpix_halo.h>

#define CHANNELS 3
#define MAX_RADIUS 5
#define MAX_SIDE 20000
/* A loop of fixed length is one that compilers vectorise at -O2. */
#define CHUNK 64

enum side {
	TOP,
	BOTTOM,
	SIDES
};
enum method {
	ZERO_COPY,
	FORCED_COPY,
	ISEND_IRECV,
	METHODS
};

static const char *const method_names[] = { "zero-copy", "forced copy", "Isend/Irecv" };
static int width = 5616, height = 3744, steps = 4;
static int rank, ranks;
static size_t row_len;

/* Rows of the image, with the `radius` rows that lie beyond each side. */
struct band {
	const uint8_t *pixels;
	const uint8_t *ghosts[SIDES];
	int rows;
	int radius;
};

struct halo {
	enum method method;
	int len; /* of each side */
	int neighbours[SIDES];
	MPI_Halo_ex ex;
	MPI_Halo edges[SIDES];
	MPI_Halo ghosts[SIDES];
	uint8_t *buffers[SIDES];
	MPI_Request requests[2 * SIDES];
};

struct result {
	double seconds;
	double in_halo;
	MPI_Aint ghost_bytes;
};

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory) {
		fprintf(stderr, "convolution: out of memory\n");
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
		exit(EXIT_FAILURE);
	}
	return memory;
}

/* The image and its filter */

static int first_row(int of_rank)
{
	return (int)((int64_t)height * of_rank / ranks);
}

/* Noise over diagonal stripes, which many blurs do not wipe out. */
static void generate(uint8_t *pixels, int first, int rows)
{
	for (size_t y = first; y < (size_t)first + rows; y++)
		for (size_t i = 0; i < row_len; i++)
			*pixels++ =
				i / 5 + 3 * y + ((uint32_t)(y * row_len + i) * 2654435761U >> 26);
}

/* The weights add up to 256.  They are lopsided, so that a halo on the wrong side shows. */
static uint16_t weight(int radius, int dy, int dx)
{
	int side = 2 * radius + 1, unit = 128 / (side * side), place = dy * side + dx;

	return place < 0 ? unit : place > 0 ? 2 * unit : 256 - 3 * unit * (side * side / 2);
}

static const uint8_t *row_of(const struct band *band, int y)
{
	if (y < 0)
		return band->ghosts[TOP] + (y + band->radius) * row_len;
	if (y >= band->rows)
		return band->ghosts[BOTTOM] + (y - band->rows) * row_len;
	return band->pixels + y * row_len;
}

static void add_weighted(uint16_t *restrict sums, const uint8_t *restrict line, uint16_t factor)
{
	for (size_t at = 0; at < row_len; at += CHUNK)
		for (size_t i = 0; i < CHUNK; i++)
			sums[at + i] += factor * line[at + i];
}

static void convolve(const struct band *band, int from, int to, uint8_t *out)
{
	static uint8_t line[(MAX_SIDE + 2 * MAX_RADIUS) * CHANNELS + CHUNK];
	static uint16_t sums[MAX_SIDE * CHANNELS + CHUNK];
	const int radius = band->radius, margin = radius * CHANNELS;

	for (int y = from; y < to; y++) {
		memset(sums, 0, row_len * sizeof(*sums));
		for (int dy = -radius; dy <= radius; dy++) {
			const uint8_t *row = row_of(band, y + dy);

			memcpy(line, row + row_len - margin, margin);
			memcpy(line + margin, row, row_len);
			memcpy(line + margin + row_len, row, margin);
			for (int dx = -radius; dx <= radius; dx++)
				add_weighted(sums, line + margin + dx * CHANNELS,
					     weight(radius, dy, dx));
		}
		for (size_t i = 0; i < row_len; i++)
			out[y * row_len + i] = (sums[i] + 128) >> 8;
	}
}

/* The three ways to get the ghost rows */

static void halo_open(struct halo *halo, enum method method, int radius)
{
	static const char *const edge_names[] = { "top rows", "bottom rows" };
	static const char *const ghost_names[] = { "rows above", "rows below" };

	*halo = (struct halo){ .method = method,
			       .len = radius * row_len,
			       .neighbours = { (rank + ranks - 1) % ranks, (rank + 1) % ranks } };
	if (method == ISEND_IRECV) {
		for (enum side side = 0; side < SIDES; side++)
			halo->buffers[side] = allocate(halo->len, 1);
		return;
	}
	MPIX_Halo_exchange_init(&halo->ex);
	for (enum side side = 0; side < SIDES; side++) {
		MPIX_Halo_cell_init(&halo->edges[side], edge_names[side], MPI_UINT8_T, halo->len);
		MPIX_Halo_cell_init(&halo->ghosts[side], ghost_names[side], MPI_UINT8_T, halo->len);
		if (method == FORCED_COPY)
			MPIX_Halo_cell_force_copy(halo->ghosts[side]);
		MPIX_Halo_cell_bind_local(halo->ex, halo->edges[side]);
		MPIX_Halo_cell_bind_remote(halo->ex, halo->ghosts[side], halo->neighbours[side],
					   edge_names[!side]);
	}
	MPIX_Halo_exchange_commit(halo->ex);
}

static void halo_start(struct halo *halo, const struct band *band)
{
	const uint8_t *edges[] = { band->pixels, row_of(band, band->rows - band->radius) };

	if (halo->method != ISEND_IRECV) {
		MPIX_Halo_cell_set(halo->edges[TOP], edges[TOP]);
		MPIX_Halo_cell_set(halo->edges[BOTTOM], edges[BOTTOM]);
		MPIX_Halo_iexchange(halo->ex);
		return;
	}
	for (enum side side = 0; side < SIDES; side++) {
		MPI_Irecv(halo->buffers[side], halo->len, MPI_UINT8_T, halo->neighbours[side],
			  !side, MPI_COMM_WORLD, &halo->requests[side]);
		MPI_Isend(edges[side], halo->len, MPI_UINT8_T, halo->neighbours[side], side,
			  MPI_COMM_WORLD, &halo->requests[SIDES + side]);
	}
}

static void halo_finish(struct halo *halo, struct band *band)
{
	MPI_Status statuses[2 * SIDES];

	if (halo->method == ISEND_IRECV)
		MPI_Waitall(2 * SIDES, halo->requests, statuses);
	else
		MPIX_Halo_iexchange_wait(halo->ex);
	for (enum side side = 0; side < SIDES; side++) {
		void *ghost = halo->buffers[side];

		if (halo->method != ISEND_IRECV)
			MPIX_Halo_cell_get(halo->ghosts[side], &ghost);
		band->ghosts[side] = ghost;
	}
}

/* Returns the bytes that its ghost rows took. */
static MPI_Aint halo_close(struct halo *halo)
{
	MPI_Aint bytes = SIDES * halo->len;

	if (halo->method == ISEND_IRECV) {
		free(halo->buffers[TOP]);
		free(halo->buffers[BOTTOM]);
		return bytes;
	}
	/* The meshes are written again afterwards. */
	MPIX_Halo_exchange_release(halo->ex);
	MPIX_Halo_exchange_ghost_size(halo->ex, &bytes);
	MPIX_Halo_exchange_free(&halo->ex);
	for (enum side side = 0; side < SIDES; side++) {
		MPIX_Halo_cell_free(&halo->edges[side]);
		MPIX_Halo_cell_free(&halo->ghosts[side]);
	}
	return bytes;
}

/* The runs.  Each leaves its image in meshes[steps % 2]. */

static struct result run_parallel(uint8_t *meshes[2], enum method method, int radius)
{
	struct band band = { .rows = first_row(rank + 1) - first_row(rank), .radius = radius };
	struct result result = { 0 };
	struct halo halo;

	generate(meshes[0], first_row(rank), band.rows);
	memset(meshes[1], 0, band.rows * row_len);
	halo_open(&halo, method, radius);
	MPI_Barrier(MPI_COMM_WORLD);

	result.seconds = -MPI_Wtime();
	for (int step = 0; step < steps; step++) {
		uint8_t *out = meshes[!(step % 2)];

		band.pixels = meshes[step % 2];
		result.in_halo -= MPI_Wtime();
		halo_start(&halo, &band);
		result.in_halo += MPI_Wtime();

		/* Until the wait is over, a neighbour may still be reading the edges of `out`. */
		convolve(&band, radius, band.rows - radius, out);

		result.in_halo -= MPI_Wtime();
		halo_finish(&halo, &band);
		result.in_halo += MPI_Wtime();
		convolve(&band, 0, radius, out);
		convolve(&band, band.rows - radius, band.rows, out);
	}
	result.seconds += MPI_Wtime();
	/* NOLINTNEXTLINE(*MPI-Checker): halo_finish has waited for what halo_start began */
	result.ghost_bytes = halo_close(&halo);
	return result;
}

static void run_serial(uint8_t *meshes[2], int radius)
{
	generate(meshes[0], 0, height);
	for (int step = 0; step < steps; step++) {
		const uint8_t *in = meshes[step % 2];
		struct band whole = {
			in, { in + (height - radius) * row_len, in }, height, radius
		};

		convolve(&whole, 0, height, meshes[!(step % 2)]);
	}
}

/* Gives each rank its band of the serial result. */
static void compute_expected(uint8_t *expected, int radius)
{
	int *counts = allocate(2 * ranks, sizeof(int)), *offsets = counts + ranks;
	uint8_t *whole = allocate(rank ? 1 : 2 * height, row_len);
	uint8_t *meshes[] = { whole, rank ? whole : whole + height * row_len };

	for (int i = 0; i < ranks; i++) {
		offsets[i] = first_row(i) * row_len;
		counts[i] = first_row(i + 1) * row_len - offsets[i];
	}
	if (!rank)
		run_serial(meshes, radius);
	MPI_Scatterv(meshes[steps % 2], counts, offsets, MPI_UINT8_T, expected, counts[rank],
		     MPI_UINT8_T, 0, MPI_COMM_WORLD);
	free(whole);
	free(counts);
}

static void report(struct result mine, enum method method, int radius, bool identical)
{
	/* The paper's count for a split in one dimension: 2pC cells, for each column here. */
	long long model = 2LL * ranks * radius * width;
	struct result all;

	MPI_Reduce(&mine.seconds, &all.seconds, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
	/* The least, because the others' time is mostly that of waiting for this rank. */
	MPI_Reduce(&mine.in_halo, &all.in_halo, 1, MPI_DOUBLE, MPI_MIN, 0, MPI_COMM_WORLD);
	MPI_Reduce(&mine.ghost_bytes, &all.ghost_bytes, 1, MPI_AINT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (!rank)
		printf("%2dx%-3d %-11s %9.2f %9.3f %11lld %11lld %11lld  %s\n", 2 * radius + 1,
		       2 * radius + 1, method_names[method], all.seconds * 1e3 / steps,
		       all.in_halo * 1e3 / steps, (long long)all.ghost_bytes,
		       (long long)all.ghost_bytes / CHANNELS, model,
		       identical ? "identical" : "DIFFERENT");
}

static bool run_all(void)
{
	size_t len = (first_row(rank + 1) - first_row(rank)) * row_len;
	uint8_t *meshes[2], *expected = allocate(len, 1);
	bool right = true;

	MPIX_Halo_alloc(len, MPI_COMM_WORLD, &meshes[0]);
	MPIX_Halo_alloc(len, MPI_COMM_WORLD, &meshes[1]);
	if (!rank)
		printf("%dx%d RGB, %d steps, %d ranks\n"
		       "kernel halo          ms/step   in halo ghost bytes ghost cells "
		       "paper's 2pC  to serial\n",
		       width, height, steps, ranks);
	for (int radius = 1; radius <= MAX_RADIUS; radius += 2) {
		compute_expected(expected, radius);
		for (enum method method = 0; method < METHODS; method++) {
			struct result result = run_parallel(meshes, method, radius);
			int identical = !memcmp(meshes[steps % 2], expected, len);

			MPI_Allreduce(MPI_IN_PLACE, &identical, 1, MPI_INT, MPI_LAND,
				      MPI_COMM_WORLD);
			report(result, method, radius, identical);
			right &= identical;
		}
	}
	MPIX_Halo_free(meshes[0]);
	MPIX_Halo_free(meshes[1]);
	free(expected);
	return right;
}

static bool parse_number(const char *text, int *value)
{
	char *end;
	long number = strtol(text, &end, 10);

	*value = (int)number;
	return !*end && number > 0 && number <= MAX_SIDE;
}

/* Returns the exit status, or -1 to go on. */
static int parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "width", required_argument, NULL, 'x' },
		{ "height", required_argument, NULL, 'y' },
		{ "steps", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	bool good = true;
	int option;

	opterr = !rank;
	while (good && (option = getopt_long(argc, argv, "x:y:s:h", options, NULL)) != -1) {
		int *value = option == 'x' ? &width : option == 'y' ? &height : &steps;

		good = option != 'h' && option != '?' && parse_number(optarg, value);
	}
	if (good && optind == argc && width >= MAX_RADIUS && height / ranks >= MAX_RADIUS)
		return -1;
	if (!rank)
		fprintf(option == 'h' ? stdout : stderr,
			"Usage: mpiexec %s [--width N] [--height N] [--steps N]\n"
			"Each N is from 1 to %d.  A rank needs at least %d rows and columns.\n",
			argv[0], MAX_SIDE, MAX_RADIUS);
	return option == 'h' ? EXIT_SUCCESS : 2;
}

int main(int argc, char **argv)
{
	int status;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	status = parse_options(argc, argv);
	row_len = (size_t)width * CHANNELS;
	if (status < 0)
		status = run_all() ? EXIT_SUCCESS : EXIT_FAILURE;
	MPI_Finalize();
	return status;
}
