/* Interned terms.  Each recursion here goes one bit of a rank deeper, so at most 20 levels. */
#include "util/analysis/detect/terms.h"
#include "util/analysis/job/arithmetic.h"
#include "util/lib/base/array.h"

#define MAX_TERMS (1U << 24)

_Static_assert(sizeof(struct term) == 32, "a term is its own key, so it must have no padding");

void terms_free(struct terms *terms)
{
	table_free(&terms->table);
	table_free(&terms->merges);
	free(terms->merged);
}

struct term terms_get(const struct terms *terms, uint32_t id)
{
	struct term term = { 0 };

	if (id)
		memcpy(&term, table_key(&terms->table, id), sizeof(term));
	return term;
}

static uint32_t add_key(struct terms *terms, struct table *table, const void *key, size_t len)
{
	int id;

	if (terms->error)
		return 0;
	id = table->count < MAX_TERMS ? table_add(table, key, len) : -FI_E2BIG;
	if (id > 0)
		return id;
	terms->error = id;
	return 0;
}

static uint32_t intern(struct terms *terms, struct term term)
{
	return add_key(terms, &terms->table, &term, sizeof(term));
}

static uint32_t leaf(struct terms *terms, enum term_kind kind, uint32_t rank, uint32_t buffer)
{
	struct term term = {
		.kind = kind, .count = 1, .first = rank, .last = rank, .left = buffer
	};

	return intern(terms, term);
}

uint32_t terms_input(struct terms *terms, uint32_t rank, uint32_t buffer)
{
	return leaf(terms, TERM_INPUTS, rank, buffer);
}

uint32_t terms_unknown(struct terms *terms, uint32_t buffer)
{
	return intern(terms, (struct term){ .kind = TERM_UNKNOWN, .left = buffer });
}

/* How many low bits it takes to tell two ranks apart. */
static unsigned int level(uint32_t a, uint32_t b)
{
	return a == b ? 0 : 32 - __builtin_clz(a ^ b);
}

static struct value branch(struct terms *terms, struct value low, struct value high)
{
	struct term left = terms_get(terms, low.term), right = terms_get(terms, high.term);
	struct term both = {
		.kind = left.kind,
		.count = left.count + right.count,
		.first = left.first,
		.last = right.last,
		.left = low.term,
		.right = high.term,
		.delta = high.shift - low.shift,
	};

	return (struct value){ low.term && high.term ? intern(terms, both) : 0, low.shift };
}

static struct value low_half(const struct term *set, struct value value)
{
	return (struct value){ set->left, value.shift };
}

static struct value high_half(const struct term *set, struct value value)
{
	return (struct value){ set->right, value.shift + set->delta };
}

static void remember(struct terms *terms, uint32_t key, uint32_t result)
{
	if (array_reserve(terms->merged, terms->max_merged, key + 1))
		terms->merged[key] = result;
	else
		terms->error = -FI_ENOMEM;
}

static bool is_range(const struct term *set)
{
	return set->count == set->last - set->first + 1;
}

/* A quick way to tell that a set of ranks holds another, which barriers mostly get by with. */
static bool covers(const struct term *a, const struct term *b)
{
	return a->kind == TERM_RANKS && is_range(a) && a->first <= b->first && b->last <= a->last;
}

/* The union of two sets.  Its term is 0 if they hold inputs and share a rank. */
// NOLINTNEXTLINE(misc-no-recursion)
static struct value merge(struct terms *terms, struct value a, struct value b)
{
	struct term x = terms_get(terms, a.term), y = terms_get(terms, b.term);
	unsigned int x_level = level(x.first, x.last), y_level = level(y.first, y.last);
	unsigned int apart = level(x.first, y.first);
	int64_t key[3] = { a.term, b.term, b.shift - a.shift };
	struct value low, both;
	uint32_t known;

	if (terms->error)
		return (struct value){ 0 };
	if (covers(&x, &y) || covers(&y, &x))
		return covers(&x, &y) ? a : b;
	if (apart > x_level && apart > y_level)
		return x.first < y.first ? branch(terms, a, b) : branch(terms, b, a);
	if (x_level < y_level || (x_level == y_level && x.first > y.first))
		return merge(terms, b, a);
	if (a.term == b.term || !x_level)
		return x.kind == TERM_RANKS ? a : (struct value){ 0 };
	if (x_level > y_level && y.first >> (x_level - 1) & 1)
		return branch(terms, low_half(&x, a), merge(terms, high_half(&x, a), b));
	if (x_level > y_level)
		return branch(terms, merge(terms, low_half(&x, a), b), high_half(&x, a));

	/* Only this case costs more than one path, and every rank of a butterfly repeats it. */
	known = table_find(&terms->merges, key, sizeof(key));
	if (known)
		return (struct value){ terms->merged[known], a.shift };
	low = merge(terms, low_half(&x, a), low_half(&y, b));
	both = branch(terms, low, merge(terms, high_half(&x, a), high_half(&y, b)));
	remember(terms, add_key(terms, &terms->merges, key, sizeof(key)), both.term);
	return both;
}

uint32_t terms_union(struct terms *terms, uint32_t a, uint32_t b)
{
	if (!a || !b || a == b)
		return a | b;
	return merge(terms, (struct value){ a, 0 }, (struct value){ b, 0 }).term;
}

// NOLINTNEXTLINE(misc-no-recursion)
uint32_t terms_ranks(struct terms *terms, const uint32_t *ranks, uint32_t count)
{
	unsigned int bits = level(ranks[0], ranks[count - 1]);
	uint32_t low = 1;

	if (!bits)
		return leaf(terms, TERM_RANKS, ranks[0], 0);
	while (!(ranks[low] >> (bits - 1) & 1))
		low++;
	return terms_union(terms, terms_ranks(terms, ranks, low),
			   terms_ranks(terms, ranks + low, count - low));
}

static uint8_t phase(int64_t shift, int64_t size)
{
	return (shift % size + size) % size;
}

/* The inputs that a value brings to this reduction; term 0 if it is anything else. */
static struct value inputs(const struct terms *terms, const struct fisched_op *op,
			   struct value value, int64_t size)
{
	struct term term = terms_get(terms, value.term);

	if (term.kind == TERM_REDUCED && term.op == op->op && term.datatype == op->datatype &&
	    term.phase == phase(value.shift, size))
		value.term = term.left;
	else if (term.kind != TERM_INPUTS)
		value.term = 0;
	return value;
}

static uint32_t reduced(struct terms *terms, struct term how, uint32_t id)
{
	struct term set = terms_get(terms, id);

	how.kind = TERM_REDUCED;
	how.count = set.count;
	how.first = set.first;
	how.last = set.last;
	how.left = id;
	return intern(terms, how);
}

struct value terms_reduce(struct terms *terms, const struct fisched_op *op, struct value left,
			  struct value right, int64_t at, int64_t len)
{
	bool user = op->flags & FISCHED_OP_USER;
	int64_t size = user ? 1 : (int64_t)datatype_size(op->datatype);
	struct term term = { .op = user ? UINT8_MAX : op->op, .datatype = op->datatype };
	struct value a = inputs(terms, op, left, size), b = inputs(terms, op, right, size);

	if (!user && a.term && b.term && !(at % size) && !(len % size)) {
		struct value set = merge(terms, a, b);

		term.phase = phase(set.shift, size);
		if (set.term)
			return (struct value){ reduced(terms, term, set.term), set.shift };
	}
	term.kind = TERM_OTHER;
	term.phase = phase(left.shift, size);
	term.left = left.term;
	term.right = right.term;
	term.delta = right.shift - left.shift;
	return (struct value){ intern(terms, term), left.shift };
}

// NOLINTNEXTLINE(misc-no-recursion)
static uint32_t drop_last(struct terms *terms, uint32_t id)
{
	struct term set = terms_get(terms, id);
	struct value rest;

	if (terms_get(terms, set.right).count <= 1)
		return set.left;
	rest = (struct value){ drop_last(terms, set.right), set.delta };
	return branch(terms, (struct value){ set.left, 0 }, rest).term;
}

uint32_t terms_drop_last(struct terms *terms, uint32_t id)
{
	struct term term = terms_get(terms, id);
	uint32_t rest = drop_last(terms, term.left);

	return term.count > 2 ? reduced(terms, term, rest) : rest;
}

static struct term set_of(const struct terms *terms, uint32_t id)
{
	struct term term = terms_get(terms, id);

	return term.kind == TERM_REDUCED ? terms_get(terms, term.left) : term;
}

uint32_t terms_next(const struct terms *terms, uint32_t id, uint32_t from, uint32_t *last)
{
	struct term set = set_of(terms, id);

	if (!set.count || from > set.last)
		return JOB_NONE;
	while (!is_range(&set)) {
		struct term low = terms_get(terms, set.left);

		set = from <= low.last ? low : terms_get(terms, set.right);
	}
	*last = set.last;
	return from > set.first ? from : set.first;
}

struct fisched_place terms_origin(const struct terms *terms, uint32_t id, uint32_t rank,
				  int64_t position)
{
	struct term set = set_of(terms, id);

	while (set.count > 1) {
		struct term low = terms_get(terms, set.left);

		if (rank > low.last)
			position += set.delta;
		set = rank > low.last ? terms_get(terms, set.right) : low;
	}
	return (struct fisched_place){ set.first == rank ? set.left : FISCHED_NO_BUFFER, position };
}
