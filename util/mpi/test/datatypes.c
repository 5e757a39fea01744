/* Derived datatypes: random nests of every constructor, and the memory that large ones take. */
#include <stdio.h>

#include "invoke.h"
#include "types.h"

#define MOST_MEMBERS 24
#define MOST_DIMS 3
#define LARGEST_MEMBER 4096

/* The reference is MPI_Pack, which in Open MPI 5.0 skips the gaps between complex numbers. */
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
#define WIDEST MPI_LONG
#else
#define WIDEST MPI_C_DOUBLE_COMPLEX
#endif

/* Calls a constructor, or by chance its large-count form, with the arrays of that width. */
#define NARROW(array) (array).narrow
#define ADDRESSES(array) (array).addresses
#define NARROW_c(array) (array).wide
#define ADDRESSES_c(array) (array).wide
#if MPI_VERSION >= 4
#define CONSTRUCT(name, arguments)                                    \
	(test_draw(random, 3) ? MPI_Type_##name(arguments(), &made) : \
				MPI_Type_##name##_c(arguments(_c), &made))
#else
#define CONSTRUCT(name, arguments) MPI_Type_##name(arguments(), &made)
#endif

struct numbers {
	int narrow[MOST_MEMBERS];
	MPI_Aint addresses[MOST_MEMBERS];
	MPI_Count wide[MOST_MEMBERS];
};

static void set(struct numbers *numbers, int i, MPI_Aint value)
{
	numbers->narrow[i] = (int)value;
	numbers->wide[i] = numbers->addresses[i] = value;
}

static int draw(uint64_t *random, int least, int most)
{
	return least + (int)test_draw(random, most - least + 1);
}

static MPI_Aint lower_bound_of(MPI_Datatype type)
{
	MPI_Aint lb, extent;

	MPI_Type_get_extent(type, &lb, &extent);
	return lb;
}

static MPI_Datatype make_vector(uint64_t *random, MPI_Datatype member)
{
	int count = draw(random, 1, 9), length = draw(random, 1, 4);
	/* Open MPI 4 mistakes a stride of -1 for none. */
	int stride = (length + draw(random, 0, 2)) * (length == 1 || test_draw(random, 4) ? 1 : -1);
	MPI_Datatype made;

#define RUN(c) count, member
#define VECTOR(c) count, length, stride, member
#define HVECTOR(c) count, length, stride *extent_of(member), member
	if (!test_draw(random, 3))
		CONSTRUCT(contiguous, RUN);
	else if (test_draw(random, 2))
		CONSTRUCT(vector, VECTOR);
	else
		CONSTRUCT(create_hvector, HVECTOR);
	return made;
}

/* The blocks do not overlap, and start from any of them. */
static MPI_Datatype make_indexed(uint64_t *random, MPI_Datatype member)
{
	int count = draw(random, 1, MOST_MEMBERS), first = draw(random, 0, count - 1);
	int length = draw(random, 1, 3), end = draw(random, -5, 5);
	bool are_equal = test_draw(random, 2), in_bytes = test_draw(random, 2);
	struct numbers lengths, places;
	MPI_Datatype made;

	for (int i = 0; i < count; i++) {
		int at = (first + i) % count;

		set(&lengths, at, are_equal || !i ? length : draw(random, 0, 3));
		set(&places, at, end * (in_bytes ? extent_of(member) : 1));
		end += lengths.narrow[at] + draw(random, 0, 1);
	}
#define INDEXED(c) count, NARROW##c(lengths), NARROW##c(places), member
#define HINDEXED(c) count, NARROW##c(lengths), ADDRESSES##c(places), member
#define BLOCKS(c) count, length, NARROW##c(places), member
#define HBLOCKS(c) count, length, ADDRESSES##c(places), member
	if (are_equal && in_bytes)
		CONSTRUCT(create_hindexed_block, HBLOCKS);
	else if (are_equal)
		CONSTRUCT(create_indexed_block, BLOCKS);
	else if (in_bytes)
		CONSTRUCT(create_hindexed, HINDEXED);
	else
		CONSTRUCT(indexed, INDEXED);
	return made;
}

static MPI_Datatype make_array(uint64_t *random, MPI_Datatype member)
{
	static const int kinds[] = { MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK,
				     MPI_DISTRIBUTE_CYCLIC };
	int dims = draw(random, 1, MOST_DIMS), processes = 1, process;
	int order = test_draw(random, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
	int kind[MOST_DIMS], cycle[MOST_DIMS], grid[MOST_DIMS];
	struct numbers sizes, lengths, starts;
	MPI_Datatype made;

	for (int i = 0; i < dims; i++) {
		set(&sizes, i, draw(random, 4, 9));
		set(&lengths, i, draw(random, 1, sizes.narrow[i]));
		set(&starts, i, draw(random, 0, sizes.narrow[i] - lengths.narrow[i]));
		kind[i] = kinds[test_draw(random, ARRAY_SIZE(kinds))];
		cycle[i] = kind[i] == MPI_DISTRIBUTE_CYCLIC && test_draw(random, 2) ?
				   draw(random, 1, 3) :
				   MPI_DISTRIBUTE_DFLT_DARG;
		grid[i] = kind[i] == MPI_DISTRIBUTE_NONE ? 1 : draw(random, 1, 2);
		processes *= grid[i];
	}
	process = draw(random, 0, processes - 1);
#define SUBARRAY(c) dims, NARROW##c(sizes), NARROW##c(lengths), NARROW##c(starts), order, member
#define DARRAY(c) processes, process, dims, NARROW##c(sizes), kind, cycle, grid, order, member
	if (test_draw(random, 2))
		CONSTRUCT(create_subarray, SUBARRAY);
	else
		CONSTRUCT(create_darray, DARRAY);
	return made;
}

static MPI_Datatype make_resized(uint64_t *random, MPI_Datatype member)
{
	MPI_Aint before = 8L * draw(random, 0, 2), after = 8L * draw(random, 0, 2);
	MPI_Datatype made;

#define RESIZED(c) member, lower_bound_of(member) - before, extent_of(member) + before + after
	CONSTRUCT(create_resized, RESIZED);
	return made;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by the depth */

static MPI_Datatype draw_type(uint64_t *random, int depth);

static MPI_Datatype draw_member(uint64_t *random, int depth)
{
	MPI_Datatype member = draw_type(random, depth);

	if (extent_of(member) <= LARGEST_MEMBER)
		return member;
	MPI_Type_free(&member);
	return draw_member(random, depth - 1);
}

/* The libraries differ on the bounds of a struct with resized members, so it gets its own. */
static MPI_Datatype make_struct(uint64_t *random, int depth)
{
	int count = draw(random, 1, 4);
	MPI_Datatype members[4], made, bounded;
	struct numbers lengths, places;
	MPI_Aint end = 0;

	for (int i = count - 1; i >= 0; i--) {
		members[i] = draw_member(random, draw(random, 0, depth - 1));
		set(&lengths, i, draw(random, 1, 3));
		set(&places, i, end - lower_bound_of(members[i]));
		end += lengths.narrow[i] * extent_of(members[i]) + draw(random, 0, 1);
	}
#define STRUCT(c) count, NARROW##c(lengths), ADDRESSES##c(places), members
	CONSTRUCT(create_struct, STRUCT);
	MPI_Type_create_resized(made, 0, end, &bounded);
	MPI_Type_free(&made);
	for (int i = 0; i < count; i++)
		MPI_Type_free(&members[i]);
	return bounded;
}

/* Its data lies within its bounds, so that no two elements overlap. */
static MPI_Datatype draw_type(uint64_t *random, int depth)
{
	static MPI_Datatype (*const makers[])(
		uint64_t *, MPI_Datatype) = { make_vector, make_indexed, make_array, make_resized };
	const MPI_Datatype named[] = { MPI_CHAR,      MPI_INT,	      MPI_DOUBLE,
				       MPI_SHORT_INT, MPI_DOUBLE_INT, WIDEST };
	uint32_t maker = test_draw(random, ARRAY_SIZE(makers) + 1);
	MPI_Datatype member, made;

	if (depth <= 0) {
		MPI_Type_dup(named[test_draw(random, sizeof(named) / sizeof(MPI_Datatype))], &made);
		return made;
	}
	if (maker == ARRAY_SIZE(makers))
		return make_struct(random, depth);
	member = draw_member(random, depth - 1);
	/* An array's bounds start at 0, whatever its member's. */
	made = lower_bound_of(member) && makers[maker] == make_array ?
		       make_vector(random, member) :
		       makers[maker](random, member);
	MPI_Type_free(&member);
	return made;
}

/* NOLINTEND(misc-no-recursion) */

static void fill(char *memory, size_t bytes, uint64_t key)
{
	for (size_t i = 0; i < bytes; i++)
		memory[i] = (char)test_random(&key);
}

/* Gathers the packed data of each rank, then the same into the type.  MPI_Pack is the reference. */
static void check_type(MPI_Datatype type, int count, enum form form, uint64_t seed)
{
	struct call call = call_of_ints(collective_named("Allgather"), NULL, NULL, count);
	size_t room = count * extent_of(type);
	MPI_Aint lb = lower_bound_of(type);
	int bytes, at = 0;
	char *spread = allocate(3 * room * size), *got = spread + room * size;
	char *want = got + room * size, *packed, *gathered;

	MPI_Type_size(type, &bytes);
	bytes *= count;
	packed = allocate(2UL * bytes * size);
	gathered = packed + (size_t)bytes * size;
	fill(spread, room * size, seed);
	MPI_Pack(spread - lb, count * size, type, packed, bytes * size, &at, MPI_COMM_WORLD);
	at = 0;
	MPI_Unpack(packed, bytes * size, &at, want - lb, count * size, type, MPI_COMM_WORLD);

	call.send = (struct side){ .buf = spread + rank * room - lb, count, type };
	call.recv = (struct side){ .buf = gathered, bytes, MPI_PACKED };
	CHECK(!invoke_and_wait(&call, form));
	call.recv = (struct side){ .buf = got - lb, count, type };
	CHECK(!invoke_and_wait(&call, form));
	if (memcmp(gathered, packed, (size_t)bytes * size) != 0 ||
	    memcmp(got, want, room * size) != 0)
		FAIL("seed %llu gave wrong data", (unsigned long long)seed);
	free(spread);
	free(packed);
}

static void random_datatypes(void)
{
	for (uint64_t seed = first_seed; seed < first_seed + (quick ? 150 : 2000); seed++) {
		uint64_t random = seed;
		MPI_Datatype type = draw_type(&random, draw(&random, 1, 4));
		int most = (int)((seed % 16 ? 1 << 12 : 1 << 19) / extent_of(type)) + 1;

		MPI_Type_commit(&type);
		check_type(type, draw(&random, 1, most), seed % NUM_FORMS, seed);
		MPI_Type_free(&type);
	}
}

/* A figure of /proc/self/status, in KiB. */
static long memory_figure(const char *key)
{
	FILE *file = fopen("/proc/self/status", "r");
	char line[128];
	long kib = -1;

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			kib = strtol(line + strlen(key), NULL, 10);
	fclose(file);
	CHECK(kib >= 0);
	return kib;
}

/* Swaps the columns of a square matrix, as an FFT does.  It must be the job's largest by far. */
static void transpose_streams(void)
{
	const int side = (quick ? 2048 : 4096) / size * size, width = side / size;
	const size_t cells = (size_t)side * side;
	double *in = allocate(2 * cells * sizeof(*in)), *out = in + cells;
	struct call call = call_of_ints(collective_named("Alltoallw"), (int *)in, (int *)out, 1);
	long before = 0;

	for (int peer = 0; peer < size; peer++) {
		MPI_Type_create_subarray(2, (int[]){ side, side }, (int[]){ side, width },
					 (int[]){ 0, peer * width }, MPI_ORDER_C, MPI_DOUBLE,
					 &call.send.types[peer]);
		MPI_Type_commit(&call.send.types[peer]);
		call.recv.types[peer] = call.send.types[peer];
		call.recv.displs[peer] = call.send.displs[peer] = 0;
	}
	for (enum form form = 0; form < NUM_FORMS; form++) {
		for (size_t i = 0; i < cells; i++)
			out[i] = in[i] = (double)(i * size + rank + form);
		before = form ? before : memory_figure("VmRSS:");
		CHECK(!invoke_and_wait(&call, form));
		for (size_t i = 0; i < cells; i++) {
			size_t column = i % side, peer = column / width;
			size_t source = i - column + (size_t)rank * width + column % width;

			CHECK(out[i] == (double)(source * size + peer + form));
		}
	}
	printf("%ld KiB beyond the buffers\n", memory_figure("VmHWM:") - before);
	/* A sanitizer keeps several bytes for each that is touched. */
	CHECK(test_is_set("SANITIZE_CFLAGS") || memory_figure("VmHWM:") - before <= 8 << 10);
	for (int peer = 0; peer < size; peer++)
		MPI_Type_free(&call.send.types[peer]);
	free(in);
}

const struct test datatype_tests[] = { TEST(transpose_streams), TEST(random_datatypes), { 0 } };
