/* Sorts the results of a job into pieces, has the passes claim them, and prints what they find. */
#include <inttypes.h>

#include "util/analysis/detect/detect.h"
#include "util/analysis/detect/found.h"
#include "util/lib/base/array.h"

static int compare_bytes(const struct piece *a, const struct piece *b)
{
	if (a->inputs != b->inputs)
		return COMPARE(b->inputs, a->inputs);
	if (a->is.term != b->is.term)
		return COMPARE(a->is.term, b->is.term);
	if (a->is.position != b->is.position)
		return COMPARE(a->is.position, b->is.position);
	return a->is.len != b->is.len ? COMPARE(a->is.len, b->is.len) : COMPARE(a->layer, b->layer);
}

int piece_compare(const void *a, const void *b)
{
	const struct piece *x = a, *y = b;
	int order = compare_bytes(x, y);

	return order ? order : COMPARE(x->rank, y->rank);
}

/* Of a rank's equal pieces, that in the buffer with most pieces is likeliest to be in a pattern. */
static int compare_copies(const void *a, const void *b, void *arg)
{
	const struct piece *x = a, *y = b;
	const uint32_t *crowd = arg;
	int order = piece_compare(a, b);

	if (!order)
		order = COMPARE(crowd[y->is.buffer], crowd[x->is.buffer]);
	if (!order)
		order = COMPARE(x->is.buffer, y->is.buffer);
	return order ? order : COMPARE(x->is.offset, y->is.offset);
}

uint32_t found_group_end(const struct found *found, uint32_t first)
{
	uint32_t end = first + 1;

	while (end < found->num_pieces &&
	       !compare_bytes(&found->pieces[first], &found->pieces[end]))
		end++;
	return end;
}

/* Adds the bytes of a piece from begin up to end, if there are any. */
static void add_piece(struct found *found, struct piece piece, int64_t begin, int64_t end)
{
	if (begin == end)
		return;
	piece.is.offset += begin;
	piece.is.position += begin;
	piece.is.len = end - begin;
	if (array_reserve(found->pieces, found->max_pieces, found->num_pieces + 1))
		found->pieces[found->num_pieces++] = piece;
	else
		found->error = -FI_ENOMEM;
}

/*
 * Other traffic may have extended a rank's share of a collective with adjacent
 * bytes.  So where most pieces of a term are equal, longer ones are cut to fit.
 */
static void trim(struct found *found, uint32_t first, uint32_t end, struct result most)
{
	for (uint32_t i = first; i < end; i++) {
		struct piece piece = found->pieces[i];
		int64_t skip = most.position - piece.is.position;

		if (skip < 0 || skip + most.len > piece.is.len ||
		    (piece.inputs == 1 && piece.rank == piece.source))
			continue;
		add_piece(found, piece, 0, skip);
		add_piece(found, piece, skip + most.len, piece.is.len);
		found->pieces[i].is.offset += skip;
		found->pieces[i].is.position += skip;
		found->pieces[i].is.len = most.len;
	}
}

static void trim_all(struct found *found)
{
	uint32_t count = found->num_pieces, first = 0, best = 0, best_count = 0;

	for (uint32_t i = 0, end; i < count; i = end) {
		end = found_group_end(found, i);
		if (end > count)
			end = count;
		if (end - i > best_count) {
			best = i;
			best_count = end - i;
		}
		if (end < count && found->pieces[end].is.term == found->pieces[i].is.term)
			continue;
		if (2 * best_count > end - first)
			trim(found, first, end, found->pieces[best].is);
		first = end;
		best_count = 0;
	}
}

static void make_pieces(struct found *found, uint32_t *crowd)
{
	uint32_t count;
	bool layered = false;

	for (uint32_t i = 0; i < found->flow.num_results; i++) {
		struct piece piece = { .is = found->flow.results[i], .owner = JOB_NONE };
		struct term term = terms_get(&found->terms, piece.is.term);

		piece.rank = found->job->buffers[piece.is.buffer].rank;
		piece.inputs = term.count;
		piece.source = term.first;
		crowd[piece.is.buffer]++;
		add_piece(found, piece, 0, piece.is.len);
	}
	count = found->num_pieces;
	if (!count)
		return;
	qsort_r(found->pieces, count, sizeof(struct piece), compare_copies, crowd);
	trim_all(found);
	if (found->num_pieces > count)
		qsort_r(found->pieces, found->num_pieces, sizeof(struct piece), compare_copies,
			crowd);

	for (uint32_t i = 1, first = 0; i < found->num_pieces; i++) {
		if (piece_compare(&found->pieces[first], &found->pieces[i]))
			first = i;
		found->pieces[i].layer = i - first;
		layered |= i > first;
	}
	if (layered)
		qsort(found->pieces, found->num_pieces, sizeof(struct piece), piece_compare);
}

uint32_t found_add(struct found *found, struct collective collective)
{
	if (!array_reserve(found->collectives, found->max_collectives,
			   found->num_collectives + 1)) {
		found->error = -FI_ENOMEM;
		return JOB_NONE;
	}
	found->collectives[found->num_collectives] = collective;
	return found->num_collectives++;
}

int index_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

uint32_t found_members(struct found *found, uint32_t count)
{
	qsort(found->ranks, count, sizeof(*found->ranks), index_compare);
	return terms_ranks(&found->terms, found->ranks, count);
}

int found_init(struct found *found, const struct fisched_job *job, FILE *report)
{
	uint32_t *crowd;
	int ret;

	*found = (struct found){ .job = job };
	ret = flow_init(&found->flow, job, &found->terms, report);
	if (ret)
		return ret;
	found->ranks = calloc(job->num_ranks, sizeof(*found->ranks));
	crowd = calloc(job->num_buffers + 1UL, sizeof(*crowd));
	if (found->ranks && crowd)
		make_pieces(found, crowd);
	else
		found->error = -FI_ENOMEM;
	free(crowd);
	if (found->error)
		return found->error;

	find_reductions(found);
	find_moves(found);
	find_barriers(found);
	return found->error ? found->error : found->terms.error;
}

void found_free(struct found *found)
{
	flow_free(&found->flow);
	terms_free(&found->terms);
	free(found->pieces);
	free(found->collectives);
	free(found->ranks);
}

static void print_members(const struct terms *terms, uint32_t members, FILE *out)
{
	const char *before = " members=";
	uint32_t last, further;

	for (uint32_t first = terms_next(terms, members, 0, &last); first != JOB_NONE;
	     first = terms_next(terms, members, last + 1, &last)) {
		while (terms_next(terms, members, last + 1, &further) == last + 1)
			last = further;
		fprintf(out, "%s%u", before, first);
		if (last > first)
			fprintf(out, "-%u", last);
		before = ",";
	}
}

void found_print(const struct found *found, const struct collective *collective, FILE *out)
{
	struct term reduced = terms_get(&found->terms, collective->reduced);
	uint32_t ranks = terms_get(&found->terms, collective->members).count;

	fputs(fisched_coll_name(collective->kind), out);
	if (collective->root != JOB_NONE)
		fprintf(out, " root=%u", collective->root);
	if (collective->kind != FISCHED_BARRIER)
		fprintf(out, " bytes=%" PRId64, collective->len);
	fprintf(out, " ranks=%u", ranks);
	if (collective->reduced)
		fprintf(out, " op=%s type=%s", reduce_op_name(reduced.op),
			datatype_name(reduced.datatype));
	if (ranks < found->job->num_ranks)
		print_members(&found->terms, collective->members, out);
}

void found_print_ambiguous(const struct found *found, FILE *out)
{
	const struct matching *matching = found->flow.matching;

	for (uint32_t i = 0; i < found->job->num_ops; i++) {
		if (found->job->ops[i].op.kind != FISCHED_RECV ||
		    matching->alternate[i] == JOB_NONE)
			continue;
		fputs("ambiguous: ", out);
		job_print_ref(found->job, i, out);
		fputs(" may receive from ", out);
		job_print_ref(found->job, matching->partner[i], out);
		fputs(" or from ", out);
		job_print_ref(found->job, matching->alternate[i], out);
		fputc('\n', out);
	}
}

int job_detect_print(const struct fisched_job *job, FILE *out, FILE *errors)
{
	struct found found;
	int ret = found_init(&found, job, errors);

	if (!ret) {
		for (uint32_t i = 0; i < found.num_collectives; i++) {
			found_print(&found, &found.collectives[i], out);
			fputc('\n', out);
		}
		if (!found.num_collectives)
			fputs("none\n", out);
		found_print_ambiguous(&found, out);
	}
	found_free(&found);
	return ret;
}
