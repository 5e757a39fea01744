/* Strided memory: see fi_sched_layout(3).  The reference lists the place of each byte. */
#include <sys/param.h>

#include "refusal.h"
#include "suites.h"

#define MOST_ENTRIES 5
#define LARGEST_INNER 4096
#define HOLE 0xee

/* The bytes of an element lie from 0 to the magnitude of its extent, and none overlap. */
struct shape {
	struct fid_sched_layout *layout;
	ARRAY_OF(ptrdiff_t) places;
	ptrdiff_t extent;
};

static ptrdiff_t place_of(const struct shape *shape, size_t at)
{
	size_t size = shape->places.count;

	return size ? (ptrdiff_t)(at / size) * shape->extent + shape->places.items[at % size] :
		      (ptrdiff_t)at;
}

/* The room that len bytes take, and where in it element 0 lies. */
static ptrdiff_t room_for(const struct shape *shape, size_t len, ptrdiff_t *origin)
{
	ptrdiff_t span = labs(shape->extent);
	ptrdiff_t room =
		shape->layout ? (ptrdiff_t)(len / shape->places.count + 1) * span : (ptrdiff_t)len;

	*origin = shape->extent < 0 ? room - span : 0;
	return room;
}

static void close_shape(struct shape *shape)
{
	if (shape->layout)
		CHECK_OK(fi_close(&shape->layout->fid));
	array_free(&shape->places);
}

static size_t draw_len(uint64_t *random)
{
	static const uint32_t limits[] = { 5, 20, 80, 600 };

	return test_draw(random, 3) ? test_draw(random, limits[test_draw(random, 4)]) :
				      4U << test_draw(random, 5);
}

/* Puts an entry at *end, and moves that past it. */
static struct fi_sched_blocks draw_entry(uint64_t *random, const struct shape *inner,
					 ptrdiff_t *end)
{
	struct fi_sched_blocks entry = { .len = draw_len(random), .inner = inner->layout };
	ptrdiff_t room = room_for(inner, entry.len, &entry.offset);

	entry.count = test_draw(random, test_draw(random, 4) ? 4 : 50);
	entry.stride = room + test_draw(random, 2) * (ptrdiff_t)test_draw(random, 100);
	entry.offset += *end;
	*end += (ptrdiff_t)entry.count * entry.stride + test_draw(random, 2);
	if (entry.count && !test_draw(random, 3)) {
		entry.offset += (ptrdiff_t)(entry.count - 1) * entry.stride;
		entry.stride = -entry.stride;
	}
	return entry;
}

static void list_places(struct shape *shape, const struct fi_sched_blocks *entry,
			const struct shape *inner)
{
	CHECK(array_reserve(shape->places.items, shape->places.room,
			    shape->places.count + entry->count * entry->len + 1));
	CHECK(shape->places.items);
	for (size_t block = 0; block < entry->count; block++)
		for (size_t at = 0; at < entry->len; at++)
			shape->places.items[shape->places.count++] =
				entry->offset + (ptrdiff_t)block * entry->stride +
				place_of(inner, at);
}

/* At depth 0, or by chance, it has no layout.  Inner layouts are closed before it is used. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by the depth */
static struct shape draw_shape(struct test *t, uint64_t *random, int depth)
{
	uint32_t count = depth ? 1 + test_draw(random, MOST_ENTRIES) : 0;
	uint32_t first = test_draw(random, count);
	struct fi_sched_blocks entries[MOST_ENTRIES];
	struct shape inners[MOST_ENTRIES], shape = { 0 };
	ptrdiff_t end = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = (first + i) % count;

		inners[at] = draw_shape(t, random, (int)test_draw(random, depth));
		if (labs(inners[at].extent) > LARGEST_INNER) {
			close_shape(&inners[at]);
			inners[at] = (struct shape){ 0 };
		}
		entries[at] = draw_entry(random, &inners[at], &end);
	}
	for (uint32_t i = 0; i < count; i++)
		list_places(&shape, &entries[i], &inners[i]);
	if (shape.places.count) {
		shape.extent = test_draw(random, 4) ? end : -end;
		CHECK_OK(fi_sched_layout_open(t->fab.ep, entries, count, shape.extent,
					      &shape.layout));
	}
	for (uint32_t i = 0; i < count; i++)
		close_shape(&inners[i]);
	return shape;
}

/* A region in memory of its own, with a twin that shows what all of that memory should hold. */
struct area {
	struct shape shape;
	struct fi_sched_region region;
	size_t size;
	char *memory, *twin;
	char *twin_origin;
	size_t skip;
};

static struct area draw_area(struct test *t, uint64_t *random, size_t len)
{
	struct area a = { .shape = draw_shape(t, random, (int)test_draw(random, 4)) };
	size_t element = a.shape.layout ? a.shape.places.count : 1;
	size_t back = test_draw(random, 3);
	ptrdiff_t origin;

	a.skip = test_draw(random, 2 * element);
	while (a.shape.layout && room_for(&a.shape, len, &origin) > (ptrdiff_t)(32 * TEST_MIB)) {
		close_shape(&a.shape);
		a.shape = draw_shape(t, random, 1);
		element = a.shape.layout ? a.shape.places.count : 1;
	}
	a.size = room_for(&a.shape, a.skip + len, &origin);
	a.memory = malloc(2 * a.size + 1);
	CHECK(a.memory);
	memset(a.memory, HOLE, 2 * a.size);
	a.twin = a.memory + a.size;
	a.twin_origin = a.twin + origin;
	/* From a later element, the offset is negative. */
	origin += (ptrdiff_t)back * (a.shape.layout ? a.shape.extent : 1);
	a.region = (struct fi_sched_region){ (void *)((uintptr_t)a.memory + origin), len,
					     a.shape.layout, (ptrdiff_t)(a.skip - back * element) };
	return a;
}

static void fill_twin(struct area *a, size_t len, uint64_t key)
{
	char *data = malloc(len + 1);

	CHECK(data);
	test_fill(data, len, key);
	for (size_t at = 0; at < len; at++)
		a->twin_origin[place_of(&a->shape, a->skip + at)] = data[at];
	free(data);
}

static struct area draw_source(struct test *t, uint64_t *random, size_t len, uint64_t key)
{
	struct area a = draw_area(t, random, len);

	fill_twin(&a, len, key);
	memcpy(a.memory, a.twin, a.size);
	return a;
}

/* It has room to spare, which must stay as it is. */
static struct area draw_target(struct test *t, uint64_t *random, size_t len, uint64_t key)
{
	struct area a = draw_area(t, random, len + test_draw(random, 2) * 100UL);

	fill_twin(&a, len, key);
	return a;
}

static void check_and_free(struct area *a)
{
	CHECK_BYTES(a->memory, a->twin, a->size);
	free(a->memory);
}

static size_t draw_message_len(uint64_t *random, int trial)
{
	static const uint32_t limits[] = { 40, 2000, 100000 };

	return trial % 40 == 39 ? HUGE_LEN : test_draw(random, limits[trial % 3]);
}

static void layouts_copy_at_once(struct test *t)
{
	uint64_t random = t->seed;

	for (int trial = 0; trial < (t->quick ? 39 : 1000); trial++) {
		size_t len = draw_message_len(&random, trial % 39);
		struct area from = draw_source(t, &random, len, trial);
		struct area to = draw_target(t, &random, len, trial);

		CHECK_OK(fi_sched_copy_now(&to.region, &from.region));
		close_shape(&from.shape);
		close_shape(&to.shape);
		check_and_free(&from);
		check_and_free(&to);
	}
}

/* One schedule is updated for each trial.  Every other time, the message comes early. */
static void layouts_send_receive_and_copy(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	struct gate *gate = gate_add(s);
	struct fi_context *send = test_sched_add(s), *recv = test_sched_add(s);
	struct fi_context *copy = test_sched_add(s);
	struct fi_sched_msg msg = { .addr = test_addr(t, partner(t)), .tag = 5 };
	uint64_t shared = t->seed, random = t->seed + 1 + t->rank;

	test_sched_edge(s, test_sched_edge(s, gate->cmd, recv, 0), copy, 0);
	for (int trial = 0; trial < (t->quick ? 40 : 120); trial++) {
		size_t len = draw_message_len(&shared, trial);
		struct area areas[] = { draw_source(t, &random, len, 2 * trial + t->rank),
					draw_target(t, &random, len, 2 * trial + partner(t)),
					draw_target(t, &random, len, 2 * trial + partner(t)) };
		struct fi_sched_recv_info info;

		msg.region = areas[0].region;
		CHECK_OK(fi_sched_send(t->fab.ep, &msg, 0, send));
		msg.region = areas[1].region;
		CHECK_OK(fi_sched_recv(t->fab.ep, &msg, 0, recv));
		msg.region.len = len;
		CHECK_OK(fi_sched_copy_region(t->fab.ep, &areas[2].region, &msg.region, copy));
		for (size_t i = 0; i < countof(areas); i++)
			close_shape(&areas[i].shape);
		if (!trial)
			CHECK_OK(test_sched_setup(s, 0));
		CHECK_OK(fi_sched_run(s->fid));
		if (trial % 2)
			flush_pair(t);
		gate_open(gate, 0);
		CHECK_OK(test_sched_wait(s));
		CHECK_OK(fi_sched_query_recv(t->fab.ep, recv, &info));
		CHECK_EQ(info.len, len);
		for (size_t i = 0; i < countof(areas); i++)
			check_and_free(&areas[i]);
	}
}

static void close_layout(void *layout)
{
	CHECK_OK(fi_close(layout));
}

static struct fid_sched_layout *every_other(struct test *t, size_t len)
{
	struct fi_sched_blocks block = { .len = len, .count = 1 };
	struct fid_sched_layout *layout;

	CHECK_OK(fi_sched_layout_open(t->fab.ep, &block, 1, 2 * (ptrdiff_t)len, &layout));
	test_defer(t, close_layout, &layout->fid);
	return layout;
}

/* The blocks cut through the elements of the reduction. */
static void layouts_take_reducing_messages(struct test *t)
{
	static const size_t blocks[] = { 4, 6, 64, 1001 };
	const size_t len = 300 * TEST_KIB;
	char *mine = test_alloc_filled(t, len, t->rank), *spread = test_alloc(t, 2 * len);
	struct fi_sched_region sum = { .buf = test_alloc(t, len), .len = len };

	for (size_t i = 0; i < countof(blocks); i++) {
		struct fi_sched_msg msg = { { spread, len, every_other(t, blocks[i]), 0 },
					    .addr = test_addr(t, partner(t)) };
		struct test_sched *s = test_sched_open(t, 2);

		memcpy(sum.buf, mine, len);
		CHECK_OK(fi_sched_copy_now(&msg.region, &sum));
		CHECK_OK(fi_sched_recv(t->fab.ep, &msg, 0, test_sched_add(s)));
		test_sched_send_reduce(s, mine, len, partner(t), 0, FI_UINT32, FI_SUM);
		run_once(s, 0);
		CHECK_OK(fi_sched_copy_now(&sum, &msg.region));
		check_sum(sum.buf, len, 0, 1);
	}
}

static void layouts_truncate(struct test *t)
{
	char in[] = "..........";
	struct fi_sched_msg msg = { { in, 4, every_other(t, 1), 0 }, .addr = test_addr(t, 0) };
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context *recv = test_sched_add(s);

	CHECK_OK(fi_sched_recv(t->fab.ep, &msg, 0, recv));
	test_sched_send(s, "abcde", 5, 0, 0);
	start(s, 0);
	check_failure(s, FI_ETRUNC, recv);
	for (int i = 1; i < 10; i += 2)
		CHECK(in[i] == '.');
	CHECK(in[8] == '.');
}

/* Had the empty send left a message, the next receive would get that. */
static void empty_regions_may_be_skipped(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context *send = test_sched_add(s), *recv = test_sched_add(s);
	struct fi_sched_msg msg = { .addr = test_addr(t, partner(t)) };
	char in = 0;

	CHECK_OK(fi_sched_send(t->fab.ep, &msg, FI_SCHED_SKIP_EMPTY, send));
	CHECK_OK(fi_sched_recv(t->fab.ep, &msg, FI_SCHED_SKIP_EMPTY, recv));
	CHECK_OK(test_sched_setup(s, 0));
	if (t->rank)
		CHECK_OK(test_sched_run(s));
	test_barrier(t);

	msg.region = (struct fi_sched_region){ .buf = "x", .len = 1 };
	CHECK_OK(fi_sched_send(t->fab.ep, &msg, FI_SCHED_SKIP_EMPTY, send));
	msg.region.buf = &in;
	CHECK_OK(fi_sched_recv(t->fab.ep, &msg, FI_SCHED_SKIP_EMPTY, recv));
	CHECK_OK(test_sched_run(s));
	CHECK_EQ(in, 'x');
}

static void bad_layouts(struct test *t)
{
	static const struct fi_sched_blocks too_far[] = {
		{ .len = SIZE_MAX / 2, .count = 3 },
		{ .len = 1, .count = 4, .stride = PTRDIFF_MAX / 2 },
		{ .len = 1, .count = 4, .stride = PTRDIFF_MIN / 2 },
		{ .offset = PTRDIFF_MAX, .len = 8, .count = 1 },
	};
	struct fi_sched_blocks nested = { .len = 1, .count = 1 };
	struct fid_sched_layout *layout;
	struct fid_ep *ep = t->fab.ep;

	CHECK_REFUSED(t, fi_sched_layout_open(ep, NULL, 1, 8, &layout), FI_EINVAL, "NULL");
	for (size_t i = 0; i < countof(too_far); i++)
		CHECK_REFUSED(t, fi_sched_layout_open(ep, &too_far[i], 1, 8, &layout), FI_EINVAL,
			      "entry 0 .* cannot lie in memory");
	for (int depth = 0; depth < 256; depth++) {
		CHECK_OK(fi_sched_layout_open(ep, &nested, 1, 2, &nested.inner));
		test_defer(t, close_layout, &nested.inner->fid);
	}
	if (t->on_ofi_sched)
		CHECK_REFUSED(t, fi_sched_layout_open(ep, &nested, 1, 2, &layout), FI_EINVAL,
			      "nested 256 deep");
	CHECK_OK(fi_sched_layout_open(ep, NULL, 0, 8, &nested.inner));
	CHECK_REFUSED(t, fi_sched_layout_open(ep, &nested, 1, 2, &layout), FI_EINVAL, "is empty");
	CHECK_OK(fi_close(&nested.inner->fid));
	check_usable(t);
}

static void bad_regions(struct test *t)
{
	char memory[64];
	struct fi_sched_region whole = { .buf = memory, .len = 8 };
	struct fi_sched_msg msg = { { memory + 8, 4, every_other(t, 1), 0 },
				    .addr = test_addr(t, 0) };
	struct fi_sched_blocks byte = { .len = 1, .count = 1 };
	struct fid_ep *ep = t->fab.ep;
	struct fi_context cmd;

	CHECK_REFUSED(t, fi_sched_copy_now(&msg.region, &whole), FI_ETRUNC, "do not fit");
	CHECK_REFUSED(t, fi_sched_copy_region(ep, &msg.region, &whole, &cmd), FI_ETRUNC, "not fit");
	CHECK_REFUSED(t, fi_sched_send(ep, &msg, FI_INJECT, &cmd), FI_EINVAL, "flag");
	CHECK_REFUSED(t, fi_sched_recv(ep, &msg, FI_PEEK, &cmd), FI_EINVAL, "flag");
	CHECK_REFUSED(t, fi_sched_recv(ep, &msg, 0, NULL), FI_EINVAL, "context");
	whole.buf = NULL;
	CHECK_REFUSED(t, fi_sched_copy_now(&whole, &msg.region), FI_EINVAL, "NULL");

	CHECK_OK(fi_sched_layout_open(ep, &byte, 1, PTRDIFF_MAX / 2, &msg.region.layout));
	CHECK_REFUSED(t, fi_sched_send(ep, &msg, 0, &cmd), FI_EINVAL, "cannot lie in memory");
	CHECK_OK(fi_close(&msg.region.layout->fid));
	CHECK_OK(fi_sched_layout_open(ep, NULL, 0, 8, &msg.region.layout));
	CHECK_REFUSED(t, fi_sched_recv(ep, &msg, 0, &cmd), FI_EINVAL, "empty layout");
	CHECK_OK(fi_close(&msg.region.layout->fid));
	check_usable(t);
}

static const struct test_case cases[] = {
	TEST_CASE(layouts_copy_at_once, 1, TEST_QUICK),
	TEST_CASE(layouts_send_receive_and_copy, 2, TEST_QUICK),
	TEST_CASE(layouts_take_reducing_messages, 2, TEST_QUICK),
	TEST_CASE(layouts_truncate, 1, 0),
	TEST_CASE(empty_regions_may_be_skipped, 2, TEST_QUICK),
	REFUSAL_CASE(bad_layouts, TEST_QUICK),
	REFUSAL_CASE(bad_regions, TEST_QUICK),
};

TEST_SUITE(layout_suite, cases);
