/* Tells the reductions apart, by which ranks end up with which bytes of a reduced term. */
#include "util/analysis/detect/found.h"
#include "util/lib/base/array.h"

/* Whether the piece is free, is whole elements, and lies on a rank that gave an input. */
static bool at_member(const struct found *found, const struct piece *piece)
{
	struct term term = terms_get(&found->terms, piece->is.term);
	int64_t size = (int64_t)datatype_size(term.datatype);

	return piece->owner == JOB_NONE && !((piece->is.position - term.phase) % size) &&
	       !(piece->is.len % size) && terms_has(&found->terms, piece->is.term, piece->rank);
}

static struct collective reduction(enum fisched_coll_kind kind, const struct piece *piece)
{
	return (struct collective){
		.kind = kind,
		.root = kind == FISCHED_REDUCE_TO_ROOT ? piece->rank : JOB_NONE,
		.members = piece->is.term,
		.reduced = piece->is.term,
		.position = piece->is.position,
		.len = piece->is.len,
	};
}

static void claim(struct found *found, uint32_t first, uint32_t end, struct collective collective)
{
	uint32_t owner = found_add(found, collective);

	for (uint32_t i = first; i < end; i++) {
		if (at_member(found, &found->pieces[i]))
			found->pieces[i].owner = owner;
	}
}

static void find_allreduce(struct found *found, uint32_t first, uint32_t end)
{
	uint32_t holders = 0;

	for (uint32_t i = first; i < end; i++)
		holders += at_member(found, &found->pieces[i]);
	if (holders == found->pieces[first].inputs)
		claim(found, first, end, reduction(FISCHED_ALLREDUCE, &found->pieces[first]));
}

static struct fisched_place input_of(const struct found *found, const struct piece *piece)
{
	return terms_origin(&found->terms, piece->is.term, piece->rank, piece->is.position);
}

/* In place, a rank may keep more of the sum than its block, which ends where the next begins. */
static bool is_next_block(const struct found *found, const struct piece *block,
			  const struct piece *next)
{
	uint32_t last;

	if (next->layer || next->rank <= block->rank || !at_member(found, next))
		return false;
	if (next->is.position == block->is.position + block->is.len)
		return true;
	return next->is.position > block->is.position &&
	       input_of(found, block).buffer == block->is.buffer &&
	       next->rank == terms_next(&found->terms, block->is.term, block->rank + 1, &last);
}

/* Looks for consecutive blocks on rising ranks from first on, and returns where they end. */
static uint32_t find_reduce_scatter(struct found *found, uint32_t first, uint32_t limit)
{
	struct piece *pieces = found->pieces, *block = &pieces[first];
	struct collective all = reduction(FISCHED_REDUCE_SCATTER, block);
	uint32_t count = 1, end = first + 1, owner;
	int64_t len = 0;
	bool equal = true;

	if (!at_member(found, block))
		return end;
	found->ranks[0] = first;
	for (; end < limit && pieces[end].is.term == all.reduced && count < block->inputs &&
	       pieces[end].is.position <= block->is.position + block->is.len;
	     end++) {
		if (!is_next_block(found, block, &pieces[end]))
			continue;
		equal &= !len || len == pieces[end].is.position - block->is.position;
		len = pieces[end].is.position - block->is.position;
		all.leaves_more |= len < block->is.len;
		block = &pieces[end];
		found->ranks[count++] = end;
	}
	equal &= len == block->is.len;
	if (count < 2 || !enough_blocks(count, block->inputs, equal))
		return end;
	all.kind = equal ? FISCHED_REDUCE_SCATTER_BLOCK : FISCHED_REDUCE_SCATTER;
	all.len = equal ? len : block->is.position + block->is.len - all.position;
	for (owner = found_add(found, all); count;)
		pieces[found->ranks[--count]].owner = owner;
	return end;
}

/* The free piece that has one input less than this, where a scan or an exscan would leave it. */
static struct piece *prefix_before(struct found *found, const struct piece *piece, bool exclusive)
{
	struct piece key = *piece, *before;

	key.inputs--;
	key.is.term = terms_drop_last(&found->terms, piece->is.term);
	key.rank = terms_get(&found->terms, exclusive ? piece->is.term : key.is.term).last;
	before = bsearch(&key, found->pieces, found->num_pieces, sizeof(key), piece_compare);
	return before && before->owner == JOB_NONE ? before : NULL;
}

static bool is_in_place(const struct found *found, const struct piece *piece)
{
	struct fisched_place input = input_of(found, piece);

	return input.buffer == piece->is.buffer && input.offset == piece->is.offset;
}

/* dead_end marks the pieces whose chain of prefixes is known to break. */
static void find_scan(struct found *found, struct piece *top, bool *dead_end)
{
	uint32_t last = terms_get(&found->terms, top->is.term).last, count = 0, owner;
	bool exclusive = top->rank > last;
	struct collective scan = reduction(exclusive ? FISCHED_EXSCAN : FISCHED_SCAN, top);
	struct piece *piece = top, as_member = *top;

	as_member.rank = last;
	if (top->rank < last || !at_member(found, &as_member))
		return;
	for (; piece && !dead_end[piece - found->pieces]; count++) {
		dead_end[piece - found->pieces] = true;
		found->ranks[count] = piece - found->pieces;
		piece = piece->inputs > 1 ? prefix_before(found, piece, exclusive) : NULL;
	}
	/* In place, a scan leaves its first rank as it was.  On two ranks that is a reduce. */
	if (count < top->inputs - (top->inputs > 2 && is_in_place(found, top)))
		return;

	owner = found_add(found, scan);
	for (uint32_t i = 0; i < count; i++) {
		piece = &found->pieces[found->ranks[i]];
		piece->owner = owner;
		found->ranks[i] = piece->rank;
	}
	if (exclusive && owner != JOB_NONE) {
		found->ranks[count] = top->source;
		found->collectives[owner].members = found_members(found, count + 1);
	}
}

/* If several ranks hold the result but not all, the first is the root and the rest is traffic. */
static void find_reduce(struct found *found, uint32_t first, uint32_t end)
{
	while (first < end && !at_member(found, &found->pieces[first]))
		first++;
	if (first < end && enough_ranks(found, found->pieces[first].inputs))
		claim(found, first, first + 1,
		      reduction(FISCHED_REDUCE_TO_ROOT, &found->pieces[first]));
}

void find_reductions(struct found *found)
{
	uint32_t count = 0;
	bool *dead_end;

	while (count < found->num_pieces && found->pieces[count].inputs > 1)
		count++;
	dead_end = calloc(found->num_pieces + 1UL, sizeof(*dead_end));
	if (!dead_end) {
		found->error = -FI_ENOMEM;
		return;
	}
	for (uint32_t i = 0, end; i < count; i = end) {
		end = found_group_end(found, i);
		find_allreduce(found, i, end);
	}
	for (uint32_t i = 0; i < count;)
		i = find_reduce_scatter(found, i, count);
	for (uint32_t i = 0; i < count; i++)
		find_scan(found, &found->pieces[i], dead_end);
	for (uint32_t i = 0, end; i < count; i = end) {
		end = found_group_end(found, i);
		find_reduce(found, i, end);
	}
	free(dead_end);
}
