/*
 * Usage: fi_sched_table derive MOST_OPS
 *        fi_sched_table check MOST_OPS POINTS SEED
 *
 * The first prints util/lib/coll/simulated.c.  The second draws machines and sizes, on the grid or
 * not, and prints the time of the built-in choice over that of the best algorithm.  Neither
 * simulates a job of more than MOST_OPS operations.
 */
#include <err.h>
#include <math.h>

#include "util/lib/base/array.h"
#include "util/lib/base/hash.h"
#include "util/tools/table/table.h"

#define GOOD 1.1

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (*end || !value || value > JOB_MAX_OPS)
		errx(2, "'%s' is not a number from 1 to %u", text, JOB_MAX_OPS);
	return value;
}

/* From 1 to `most`, with each scale as likely as any other.  Half are powers of two. */
static uint64_t draw(uint64_t *state, uint64_t most)
{
	uint64_t bits = hash_mix(++*state);
	double exponent = log2((double)most) * (double)(bits >> 32) / UINT32_MAX;

	return (uint64_t)round(exp2(bits & 1 ? round(exponent) : exponent));
}

static struct point draw_point(uint64_t *state)
{
	struct point point = { .family = &families[hash_mix(++*state) % num_families] };

	point.hosts = (uint32_t)draw(state, SIMULATED_HOSTS);
	point.per_host = (uint32_t)draw(state, SIMULATED_PER_HOST);
	point.uses_network = point.hosts > 1 && hash_mix(++*state) % 3;
	if (point.family->most_bytes)
		point.bytes = 8 * draw(state, point.family->most_bytes / 8);
	return point;
}

static double print_ratio(const struct point *point, const char *chosen)
{
	const char *best = NULL, *name;
	double ratio = 0;

	for (uint32_t i = 0; (name = fisched_coll_algorithm(point->family->kind, i)); i++) {
		if (name == chosen)
			ratio = point->times[i] / point->best;
		if (point->times[i] == point->best)
			best = name;
	}
	printf("%.3f %s of %ju bytes on %u %s of %u: %s, and %s is best\n", ratio,
	       fisched_coll_name(point->family->kind), (uintmax_t)point->bytes, point->hosts,
	       point->uses_network ? "hosts" : "caches", point->per_host, chosen, best);
	return ratio;
}

static void check(uint64_t most_ops, uint64_t points, uint64_t seed)
{
	const struct simulation simulation = { .most_ops = most_ops };
	uint64_t state = hash_mix(seed), good = 0, too_large = 0;
	double worst = 0, logs = 0;

	for (uint64_t done = 0; done < points;) {
		struct point point = draw_point(&state);
		const char *chosen = point_is_in_range(&point) ? point_choose(&point) : NULL;
		double ratio;

		if (!chosen)
			continue;
		if (!point_simulate(&point, &simulation, chosen)) {
			too_large++;
			continue;
		}
		ratio = print_ratio(&point, chosen);
		good += ratio <= GOOD;
		worst = fmax(worst, ratio);
		logs += log(ratio);
		done++;
	}
	printf("%ju of %ju within 10%%, geometric mean %.3f, worst %.3f; %ju more were too large\n",
	       (uintmax_t)good, (uintmax_t)points, exp(logs / (double)points), worst,
	       (uintmax_t)too_large);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "derive"))
		derive(number(argv[2]));
	else if (argc == 5 && !strcmp(argv[1], "check"))
		check(number(argv[2]), number(argv[3]), number(argv[4]));
	else
		errx(2, "usage: derive MOST_OPS | check MOST_OPS POINTS SEED");
	return fflush(stdout) || ferror(stdout);
}
