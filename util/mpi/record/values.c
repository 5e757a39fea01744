#include "util/mpi/record/values.h"

#include <limits.h>
#include <search.h>
#include <sys/param.h>

/* What a copy takes besides its bytes, with its node in the tree. */
#define OVERHEAD 96

struct value {
	struct location at;
	uint64_t len;
	struct value *prev, *next; /* the longest unused first */
	char bytes[];
};

static struct {
	void *tree;
	struct value *by_age;
	size_t used, room;
} values;

void values_open(size_t room)
{
	values.room = room;
}

bool buffer_describe(struct buffer *buffer, void *start, int64_t count, MPI_Datatype type)
{
	MPI_Count lb, extent, true_lb, true_extent;
	uint64_t first;

	*buffer = (struct buffer){ .start = start, .count = count, .type = type };
	if (count <= 0 || type == MPI_DATATYPE_NULL)
		return !count;
	PMPI_Type_size_x(type, &buffer->size);
	PMPI_Type_get_extent_x(type, &lb, &extent);
	PMPI_Type_get_true_extent_x(type, &true_lb, &true_extent);
	first = (uintptr_t)start + true_lb;
	if (buffer->size == true_extent && (count == 1 || extent == true_extent))
		buffer->at.offset = first;
	else
		buffer->at.gapped = first;
	return true;
}

static uint64_t end_of(const struct value *value)
{
	return value->at.offset + value->len;
}

/* Those that overlap are equal. */
static int compare(const void *left, const void *right)
{
	const struct value *a = left, *b = right;

	if (a->at.gapped != b->at.gapped)
		return a->at.gapped < b->at.gapped ? -1 : 1;
	return (a->at.offset >= end_of(b)) - (b->at.offset >= end_of(a));
}

/* The lowest that overlaps those bytes, or NULL. */
static struct value *find_first(uint64_t gapped, uint64_t begin, uint64_t end)
{
	struct value *first = NULL, **found;

	while (begin < end &&
	       (found = tfind(&(struct value){ .at = { gapped, begin }, .len = end - begin },
			      &values.tree, compare))) {
		first = *found;
		end = first->at.offset;
	}
	return first;
}

static void drop(struct value *value)
{
	tdelete(value, &values.tree, compare);
	DL_DELETE(values.by_age, value);
	values.used -= value->len + OVERHEAD;
	free(value);
}

static void drop_all_within(struct location at, uint64_t len)
{
	for (struct value *old; (old = find_first(at.gapped, at.offset, at.offset + len));)
		drop(old);
}

static void keep(struct value *value)
{
	if (!tsearch(value, &values.tree, compare)) {
		free(value);
		return;
	}
	DL_APPEND(values.by_age, value);
	values.used += value->len + OVERHEAD;
}

static void make_room(void)
{
	while (values.used > values.room && values.by_age)
		drop(values.by_age);
}

/* MPI_Pack takes any datatype, and a GPU's memory too.  NULL if the message cannot be kept. */
static struct value *copy_of(const struct buffer *buffer, uint64_t len)
{
	uint64_t count = howmany(len, (uint64_t)buffer->size), size = count * buffer->size;
	struct value *value =
		size <= MIN(values.room / 2, INT_MAX) ? malloc(sizeof(*value) + size) : NULL;
	int position = 0;

	if (!value || PMPI_Pack(buffer->start, (int)count, buffer->type, value->bytes, (int)size,
				&position, recorder.comm)) {
		recorder_omit(OMITS_VALUES);
		free(value);
		return NULL;
	}
	value->at = buffer->at;
	value->len = len;
	return value;
}

void values_note_receive(const struct buffer *buffer, uint64_t len, bool is_in_file)
{
	struct value *value;

	drop_all_within(buffer->at, len);
	if (len && is_in_file && (value = copy_of(buffer, len)))
		keep(value);
	make_room();
}

static void add_write(struct location at, uint64_t len)
{
	events_add(&(struct event){ .kind = EVENT_WRITE, .len = len, .at = at });
}

static void note_new_part(const struct value *whole, uint64_t begin, uint64_t end)
{
	struct location at = { whole->at.gapped, begin };
	struct value *part;

	if (begin >= end)
		return;
	add_write(at, end - begin);
	part = malloc(sizeof(*part) + end - begin);
	if (!part)
		return;
	part->at = at;
	part->len = end - begin;
	memcpy(part->bytes, whole->bytes + (begin - whole->at.offset), part->len);
	keep(part);
}

static bool agree(const struct value *a, const struct value *b)
{
	uint64_t begin = MAX(a->at.offset, b->at.offset), end = MIN(end_of(a), end_of(b));

	return !memcmp(a->bytes + (begin - a->at.offset), b->bytes + (begin - b->at.offset),
		       end - begin);
}

void values_note_send(const struct buffer *buffer)
{
	uint64_t len = buffer->count * buffer->size, at = buffer->at.offset, end = at + len;
	struct value *whole = len ? copy_of(buffer, len) : NULL;

	if (!whole && len) {
		drop_all_within(buffer->at, len);
		add_write(buffer->at, len);
	}
	if (!whole)
		return;
	for (struct value *old; (old = find_first(whole->at.gapped, at, end));) {
		if (!agree(old, whole)) {
			drop(old);
			continue;
		}
		note_new_part(whole, at, old->at.offset);
		at = end_of(old);
		DL_DELETE(values.by_age, old);
		DL_APPEND(values.by_age, old);
	}
	if (at == whole->at.offset) {
		add_write(whole->at, len);
		keep(whole);
	} else {
		note_new_part(whole, at, end);
		free(whole);
	}
	make_room();
}
