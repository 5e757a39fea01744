/* The calls that say what moves.  A refusal here also fails the next commit, on every rank. */
#include "util/lib/pattern/internal.h"

#define MAX_DIMS 32

static int check_array(struct member *member, uint32_t array)
{
	if (array < FISCHED_PATTERN_ARRAYS)
		return 0;
	return member_fail(member, -FI_EINVAL, "array %u is out of range: the numbers end at %u",
			   array, FISCHED_PATTERN_ARRAYS - 1);
}

int fisched_pattern_array(struct fisched_pattern *pattern, uint32_t array, void *base, size_t len)
{
	int ret = check_array(&pattern->member, array);

	if (ret)
		return ret;
	if (!base && len)
		return member_fail(&pattern->member, -FI_EINVAL,
				   "array %u is NULL, but has %zu bytes", array, len);
	if (len > PTRDIFF_MAX)
		return member_fail(&pattern->member, -FI_EINVAL, "array %u cannot have %zu bytes",
				   array, len);
	if (pattern->arrays[array].base != base || pattern->arrays[array].len != len) {
		pattern->arrays[array] = (struct array){ base, len };
		pattern->rebound = true;
		pattern->runnable = false;
	}
	return 0;
}

/* Gives each way of saying the same thing the same form.  An empty piece gets a len of 0. */
static int normalise(struct member *member, const struct fisched_piece *piece,
		     struct declaration *out)
{
	size_t total;

	if (!piece)
		return member_fail(member, -FI_EINVAL, "the piece is NULL");
	if (check_array(member, piece->from.array) || check_array(member, piece->to.array))
		return -FI_EINVAL;
	*out = (struct declaration){
		.ends = { { piece->from.array, piece->from.offset, piece->from.stride },
			  { piece->to.array, piece->to.offset, piece->to.stride } },
		.len = piece->len,
		.count = piece->count || piece->from.stride || piece->to.stride ? piece->count : 1,
	};
	if (__builtin_mul_overflow(out->len, out->count, &total) || total > PTRDIFF_MAX)
		return member_fail(member, -FI_EINVAL,
				   "a piece of %zu blocks of %zu bytes is too large for any array",
				   (size_t)out->count, piece->len);
	if (out->count > 1 && piece->to.stride < piece->len)
		return member_fail(
			member, -FI_EINVAL,
			"overlapping destinations: blocks of %zu bytes at a stride of %zu",
			piece->len, piece->to.stride);
	if (!total || out->count == 1 ||
	    (piece->from.stride == piece->len && piece->to.stride == piece->len)) {
		out->len = total;
		out->count = 1;
		out->ends[FROM].stride = out->ends[TO].stride = 0;
	}
	return 0;
}

static int declare(struct fisched_pattern *pattern, uint32_t rank,
		   const struct fisched_piece *piece, enum side side)
{
	struct declaration declaration = { 0 };
	int ret = member_check_rank(&pattern->member, rank);

	if (!ret)
		ret = normalise(&pattern->member, piece, &declaration);
	if (ret || !declaration.len)
		return ret;
	declaration.side = side;
	pattern->runnable = false;
	if (!mail_append(&pattern->declared, rank, &declaration, sizeof(declaration)))
		return member_no_memory(&pattern->member);
	return 0;
}

int fisched_pattern_put(struct fisched_pattern *pattern, uint32_t rank,
			const struct fisched_piece *piece)
{
	return declare(pattern, rank, piece, FROM);
}

int fisched_pattern_get(struct fisched_pattern *pattern, uint32_t rank,
			const struct fisched_piece *piece)
{
	return declare(pattern, rank, piece, TO);
}

static int check_grid(struct member *member, const struct fisched_grid *grid, const int *steps)
{
	uint64_t ranks = 1;

	if (!grid || !grid->dims || !steps)
		return member_fail(member, -FI_EINVAL, "the grid, its dims or the steps are NULL");
	if (!grid->num_dims || grid->num_dims > MAX_DIMS)
		return member_fail(member, -FI_EINVAL, "a grid has 1 to %d dimensions, not %u",
				   MAX_DIMS, grid->num_dims);
	for (uint32_t d = 0; d < grid->num_dims && ranks <= UINT32_MAX; d++)
		ranks *= grid->dims[d];
	if (ranks != member->group.size)
		return member_fail(member, -FI_EINVAL,
				   "the grid's dims do not multiply to the number of ranks, %u",
				   member->group.size);
	return 0;
}

int fisched_pattern_shift(struct fisched_pattern *pattern, const struct fisched_grid *grid,
			  const int *steps, const struct fisched_piece *piece)
{
	int ret = check_grid(&pattern->member, grid, steps);
	int64_t peer = 0, weight = 1;

	if (ret)
		return ret;
	for (uint32_t d = grid->num_dims; d--; weight *= grid->dims[d]) {
		int64_t len = grid->dims[d];
		int64_t at = pattern->member.group.rank / weight % len + steps[d];

		if ((at < 0 || at >= len) && !(grid->periodic >> d & 1))
			return 0;
		peer += (at % len + len) % len * weight;
	}
	return declare(pattern, (uint32_t)peer, piece, FROM);
}

int fisched_pattern_clear(struct fisched_pattern *pattern, uint32_t rank)
{
	if (rank != FISCHED_ANY_RANK && member_check_rank(&pattern->member, rank))
		return -FI_EINVAL;

	/* The letters stay, so that the next commit tells their ranks. */
	array_for_each (letter, &pattern->declared) {
		if (rank == FISCHED_ANY_RANK || rank == letter->rank) {
			letter->bytes.count = 0;
			pattern->runnable = false;
		}
	}
	return 0;
}
