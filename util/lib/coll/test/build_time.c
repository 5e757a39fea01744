/* Measures how long one rank's allreduce takes to build on 1,048,576 ranks: see fisched_coll(3). */
#include <stdio.h>
#include <time.h>

#include <fisched/coll.h>

#include "util/lib/base/array.h"

#define RANKS (1U << 20)
#define REPEATS 15

struct worst {
	uint64_t ns, len;
	uint32_t ops;
	const char *algorithm;
};

static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void must(int ret)
{
	if (ret) {
		fprintf(stderr, "build_time: %s\n", fi_strerror(-ret));
		exit(EXIT_FAILURE);
	}
}

static void measure(const struct fisched_layout *layout, uint32_t rank,
		    const struct fisched_coll *coll, struct worst *worst)
{
	uint64_t times[REPEATS];
	uint32_t ops = 0;

	for (int i = 0; i < REPEATS; i++) {
		uint64_t start = cpu_ns();
		struct fisched_graph *graph;

		must(fisched_coll_build(layout, rank, coll, NULL, &graph));
		times[i] = cpu_ns() - start;
		ops = fisched_graph_num_ops(graph);
		fisched_graph_free(graph);
	}
	array_sort_keys(times, REPEATS);
	if (times[REPEATS / 2] > worst->ns)
		*worst = (struct worst){ times[REPEATS / 2], coll->len, ops,
					 fisched_coll_choose(layout, coll) };
}

/* The slowest median among sizes, ranks, and kinds of op. */
static struct worst slowest(const struct fisched_layout *layout)
{
	static const uint32_t ranks[] = { 0, 1, 777777, RANKS - 1 };
	struct fisched_coll coll = { FISCHED_ALLREDUCE, .datatype = FI_DOUBLE, .op = FI_SUM,
				     .element = sizeof(double) };
	struct worst worst = { 0 };

	for (coll.len = 8; coll.len <= UINT64_C(1) << 35; coll.len *= 16)
		for (coll.flags = 0; coll.flags < 2 * FISCHED_COLL_ORDERED; coll.flags++)
			for (size_t i = 0; i < countof(ranks); i++)
				measure(layout, ranks[i], &coll, &worst);
	return worst;
}

static void report(uint32_t *hosts, uint32_t per_host, bool cyclic)
{
	struct fisched_layout *layout;
	struct worst worst;
	uint64_t ns;

	for (uint32_t rank = 0; rank < RANKS; rank++)
		hosts[rank] = cyclic ? rank % (RANKS / per_host) : rank / per_host;
	ns = cpu_ns();
	must(fisched_layout_create(RANKS, per_host > 1 ? hosts : NULL, 0, &layout));
	ns = cpu_ns() - ns;
	worst = slowest(layout);
	printf("%10u %-7s %9.0f %9.0f %10u %12ju  %s\n", per_host, cyclic ? "cyclic" : "blocks",
	       (double)ns / 1e6, (double)worst.ns / 1e3, worst.ops, (uintmax_t)worst.len,
	       worst.algorithm);
	fisched_layout_free(layout);
}

int main(void)
{
	static const uint32_t per_host[] = { 1, 8, 24, 64, 128, 256, 1024, RANKS / 2 };
	static uint32_t hosts[RANKS];

	puts("ranks/host mapping layout_ms  build_us operations        bytes  algorithm");
	for (size_t i = 0; i < countof(per_host); i++)
		report(hosts, per_host[i], false);
	report(hosts, 128, true);
	return EXIT_SUCCESS;
}
