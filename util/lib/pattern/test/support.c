#include <stdlib.h>
#include <string.h>

#include "support.h"

#define MAX_FLOWS 1024
#define UNTOUCHED 0xee

struct flow {
	int source;
	struct fisched_piece piece;
};

struct fisched_pattern_attr attr_of(struct test *t, uint32_t flags)
{
	return (struct fisched_pattern_attr){ .info = t->fab.info,
					      .domain = t->fab.domain,
					      .ep = t->fab.ep,
					      .addrs = t->fab.addr,
					      .num_ranks = (uint32_t)t->size,
					      .rank = (uint32_t)t->rank,
					      .space = SPACE,
					      .flags = flags };
}

static void close_subject(void *arg)
{
	struct subject *s = arg;

	CHECK_OK(fisched_pattern_close(s->pattern));
}

struct subject *open_subject_with(struct test *t, size_t len,
				  const struct fisched_pattern_attr *attr)
{
	struct subject *s = test_alloc(t, sizeof(*s));

	*s = (struct subject){ .t = t,
			       .len = len,
			       .in = test_alloc(t, len),
			       .out = test_alloc(t, len),
			       .flows = test_alloc(t, MAX_FLOWS * sizeof(struct flow)) };
	CHECK_OK(fisched_pattern_open(attr, &s->pattern));
	test_defer(t, close_subject, s);
	s->stats = fisched_pattern_stats(s->pattern);
	CHECK_OK(fisched_pattern_array(s->pattern, IN, s->in, len));
	CHECK_OK(fisched_pattern_array(s->pattern, OUT, s->out, len));
	return s;
}

struct subject *open_subject(struct test *t, size_t len, uint32_t flags)
{
	struct fisched_pattern_attr attr = attr_of(t, flags);

	return open_subject_with(t, len, &attr);
}

struct fisched_piece piece_of(size_t from, size_t to, size_t len)
{
	return (struct fisched_piece){ .from = { IN, from, 0 }, .to = { OUT, to, 0 }, .len = len };
}

static void expect(struct subject *s, int source, int target, struct fisched_piece piece)
{
	if (target != s->t->rank)
		return;
	if (!piece.count && !piece.to.stride)
		piece.count = 1;
	CHECK(s->num_flows < MAX_FLOWS);
	s->flows[s->num_flows++] = (struct flow){ source, piece };
}

void put(struct subject *s, int source, int target, struct fisched_piece piece)
{
	if (source == s->t->rank)
		CHECK_OK(fisched_pattern_put(s->pattern, (uint32_t)target, &piece));
	expect(s, source, target, piece);
}

void get(struct subject *s, int source, int target, struct fisched_piece piece)
{
	if (target == s->t->rank)
		CHECK_OK(fisched_pattern_get(s->pattern, (uint32_t)source, &piece));
	expect(s, source, target, piece);
}

void clear(struct subject *s)
{
	CHECK_OK(fisched_pattern_clear(s->pattern, FISCHED_ANY_RANK));
	s->num_flows = 0;
}

static uint64_t input_key(const struct subject *s, int rank)
{
	return (uint64_t)s->round * LAUNCH_MAX_RANKS + (uint64_t)rank;
}

void start_run(struct subject *s)
{
	s->round++;
	test_fill(s->in, s->len, input_key(s, s->t->rank));
	memset(s->out, UNTOUCHED, s->len);
	CHECK_ERROR(s->pattern, fisched_pattern_start(s->pattern), 0, "");
}

void check_run(struct subject *s)
{
	unsigned char *want = malloc(s->len), *input = malloc(s->len);

	CHECK(want && input);
	CHECK_FILL(s->in, s->len, input_key(s, s->t->rank));
	memset(want, UNTOUCHED, s->len);
	for (int source = 0; source < s->t->size; source++) {
		bool filled = false;

		for (const struct flow *flow = s->flows; flow < s->flows + s->num_flows; flow++) {
			const struct fisched_piece *piece = &flow->piece;

			if (flow->source != source)
				continue;
			if (!filled)
				test_fill(input, s->len, input_key(s, source));
			filled = true;
			for (size_t i = 0; i < piece->count; i++)
				memcpy(want + piece->to.offset + i * piece->to.stride,
				       input + piece->from.offset + i * piece->from.stride,
				       piece->len);
		}
	}
	CHECK_BYTES(s->out, want, s->len);
	free(want);
	free(input);
}

void run_and_check(struct subject *s)
{
	start_run(s);
	CHECK_ERROR(s->pattern, fisched_pattern_wait(s->pattern), 0, "");
	check_run(s);
}

void check_error(const char *file, int line, const struct fisched_pattern *pattern, int got,
		 int want, const char *text)
{
	if (got != want || !strstr(fisched_pattern_error(pattern), text))
		test_fail_at(file, line, "got %d with '%s', not %d with '%s'", got,
			     fisched_pattern_error(pattern), want, text);
}

void check_same(struct test *t, uint64_t value)
{
	uint64_t all[LAUNCH_MAX_RANKS];

	launch_allgather(t->job, &value, all, sizeof(value));
	for (int rank = 0; rank < t->size; rank++)
		CHECK_EQ(value, all[rank]);
}

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &static_suite,  &dense_suite,
							   &dynamic_suite, &errors_suite,
							   &memory_suite,  NULL };

	return test_main_suites(argc, argv, suites);
}
