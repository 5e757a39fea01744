/* Reads the recipe of a datatype, and makes the provider's layout of it. */
#include <sys/param.h>

#include "util/lib/base/blocks.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/datatype.h"

/* A member with more entries stays a layout of its own, so a layout is as long as its recipe. */
#define MOST_INLINED 16
#define INTRICATE_ENTRIES 1024

/* The arguments that made a type. */
struct recipe {
	int combiner;
	MPI_Count num_ints, num_addresses, num_counts, num_types;
	int *ints;
	MPI_Aint *addresses;
	MPI_Count *counts;
	MPI_Datatype *types;
};

/* Where the data of one element lies. */
struct element {
	struct block_list blocks;
	MPI_Count size, extent;
	struct fid_sched_layout *layout; /* once it is needed */
};

struct flattening {
	ARRAY_OF(struct opened { struct fid_sched_layout *layout; }) opened;
	size_t entries; /* in those */
	int ret;	/* the first failure */
};

static struct recipe envelope_of(MPI_Datatype handle)
{
	struct recipe r = { 0 };
	int ints, addresses, num_types;

	/* The older call refuses a type that was made with large counts. */
	if (library.Type_get_envelope_c) {
		library.Type_get_envelope_c(handle, &r.num_ints, &r.num_addresses, &r.num_counts,
					    &r.num_types, &r.combiner);
		return r;
	}
	PMPI_Type_get_envelope(handle, &ints, &addresses, &num_types, &r.combiner);
	return (struct recipe){ r.combiner, ints, addresses, .num_types = num_types };
}

static bool is_derived(int combiner)
{
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
	if (combiner == MPI_COMBINER_VALUE_INDEX)
		return false;
#endif
	return combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_INTEGER &&
	       combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_COMPLEX;
}

int type_measure(struct type *type, MPI_Datatype handle)
{
	int combiner = envelope_of(handle).combiner;
	MPI_Count lb;

	*type = (struct type){ .handle = handle, .derived = is_derived(combiner) };
	PMPI_Type_size_x(handle, &type->size);
	PMPI_Type_get_extent_x(handle, &lb, &type->extent);
	PMPI_Type_get_true_extent_x(handle, &type->true_lb, &type->true_extent);
	return combiner;
}

/* All four arrays are one block, which starts with the counts. */
static bool read_recipe(struct recipe *r, MPI_Datatype handle)
{
	*r = envelope_of(handle);
	if (!array_new(r->counts, r->num_counts + r->num_addresses + r->num_types + r->num_ints))
		return false;
	r->addresses = (MPI_Aint *)(r->counts + r->num_counts);
	r->types = (MPI_Datatype *)(r->addresses + r->num_addresses);
	r->ints = (int *)(r->types + r->num_types);
	if (library.Type_get_contents_c)
		library.Type_get_contents_c(handle, r->num_ints, r->num_addresses, r->num_counts,
					    r->num_types, r->ints, r->addresses, r->counts,
					    r->types);
	else
		PMPI_Type_get_contents(handle, (int)r->num_ints, (int)r->num_addresses,
				       (int)r->num_types, r->ints, r->addresses, r->types);
	return true;
}

static void free_recipe(struct recipe *r)
{
	for (MPI_Count i = 0; i < r->num_types; i++)
		if (is_derived(envelope_of(r->types[i]).combiner))
			library.Type_free(&r->types[i]);
	free(r->counts);
}

/* An argument that is a count or a displacement, whichever array has it. */
static MPI_Count number(const struct recipe *r, MPI_Count i)
{
	if (r->num_counts)
		return r->counts[i];
	return i < r->num_ints ? r->ints[i] : r->addresses[i - r->num_ints];
}

static void append(struct flattening *f, struct element *to, struct fi_sched_blocks blocks)
{
	if (!f->ret && !blocks_append(&to->blocks, 0, blocks))
		f->ret = -FI_ENOMEM;
}

static struct fid_sched_layout *layout_of(struct flattening *f, struct element *element)
{
	if (f->ret || element->layout)
		return element->layout;
	f->entries += element->blocks.count;
	f->ret =
		array_reserve(f->opened.items, f->opened.room, f->opened.count + 1) ?
			fi_sched_layout_open(layer.ep, element->blocks.items, element->blocks.count,
					     element->extent, &element->layout) :
			-FI_ENOMEM;
	if (!f->ret && element->layout)
		f->opened.items[f->opened.count++].layout = element->layout;
	return element->layout;
}

static const struct fi_sched_blocks *single_block(const struct element *element)
{
	const struct fi_sched_blocks *first = element->blocks.items;

	return element->blocks.count == 1 && first->count == 1 && !first->inner ? first : NULL;
}

/* Adds `count` runs of `length` members each.  The offset and the stride are in bytes. */
static void add_runs(struct flattening *f, struct element *to, struct element *member,
		     MPI_Count offset, MPI_Count length, MPI_Count count, MPI_Count stride)
{
	const struct fi_sched_blocks *single = single_block(member);
	struct fi_sched_blocks runs = { offset, length * member->size, count, stride, NULL };

	to->size += count * length * member->size;
	if (!runs.len || !runs.count)
		return;
	if (single && (length == 1 || member->size == member->extent)) {
		runs.offset += single->offset;
		append(f, to, runs);
	} else if (single && count == 1) {
		append(f, to,
		       (struct fi_sched_blocks){ offset + single->offset, single->len, length,
						 member->extent, NULL });
	} else if (length == 1 && count == 1 && member->blocks.count <= MOST_INLINED) {
		array_for_each (blocks, &member->blocks) {
			runs = *blocks;
			runs.offset += offset;
			append(f, to, runs);
		}
	} else {
		runs.inner = layout_of(f, member);
		append(f, to, runs);
	}
}

/* The indices that an array type takes in one dimension: runs at a period, the last cut short. */
struct selection {
	MPI_Count size, first, length, period;
};

static struct selection select_subarray(const struct recipe *r, int dims, int dim)
{
	int at = dim + !r->num_counts;
	MPI_Count size = number(r, at);

	return (struct selection){ size, number(r, at + 2 * dims), number(r, at + dims), size };
}

static struct selection select_distributed(const struct recipe *r, int dims, int dim)
{
	const int *kinds = r->ints + 3 + (r->num_counts ? 0 : dims);
	const int *lengths = kinds + dims, *grid = lengths + dims;
	MPI_Count size = number(r, dim + (r->num_counts ? 0 : 3)), length = lengths[dim];
	int place = r->ints[1];

	if (kinds[dim] == MPI_DISTRIBUTE_NONE)
		return (struct selection){ size, 0, size, size };
	if (length == MPI_DISTRIBUTE_DFLT_DARG)
		length = kinds[dim] == MPI_DISTRIBUTE_BLOCK ? howmany(size, grid[dim]) : 1;
	/* The grid of processes is in C's order, whatever the array's. */
	for (int later = dim + 1; later < dims; later++)
		place /= grid[later];
	return (struct selection){ size, place % grid[dim] * length, length, grid[dim] * length };
}

static void add_selection(struct flattening *f, struct element *to, struct element *row,
			  struct selection s)
{
	MPI_Count room = s.size - s.first;
	MPI_Count whole = room < s.length || !s.period ? 0 : (room - s.length) / s.period + 1;
	MPI_Count rest = s.first + whole * s.period;

	add_runs(f, to, row, s.first * row->extent, s.length, whole, s.period * row->extent);
	if (rest < s.size)
		add_runs(f, to, row, rest * row->extent, s.size - rest, 1, 0);
	to->extent = s.size * row->extent;
}

/* Turns the element of a subarray or of a distributed array into the array. */
static void make_array(struct flattening *f, struct element *element, const struct recipe *r)
{
	bool is_sub = r->combiner == MPI_COMBINER_SUBARRAY;
	bool last_is_fastest = r->ints[r->num_ints - 1] == MPI_ORDER_C;
	int dims = r->ints[is_sub ? 0 : 2];

	for (int i = 0; i < dims; i++) {
		int dim = last_is_fastest ? dims - 1 - i : i;
		struct element row = *element;

		*element = (struct element){ 0 };
		add_selection(f, element, &row,
			      (is_sub ? select_subarray : select_distributed)(r, dims, dim));
		array_free(&row.blocks);
	}
}

static void add_indexed(struct flattening *f, struct element *to, struct element *member,
			const struct recipe *r, bool has_lengths, MPI_Count unit)
{
	MPI_Count count = number(r, 0), offsets = 1 + (has_lengths ? count : 1);

	for (MPI_Count i = 0; i < count; i++)
		add_runs(f, to, member, number(r, offsets + i) * unit,
			 number(r, has_lengths ? 1 + i : 1), 1, 0);
}

/* For a type of one member.  A combiner that is unknown adds nothing. */
static void add_members(struct flattening *f, struct element *to, struct element *member,
			const struct recipe *r)
{
	int is = r->combiner;

	if (is == MPI_COMBINER_SUBARRAY || is == MPI_COMBINER_DARRAY)
		make_array(f, member, r);
	if (is == MPI_COMBINER_CONTIGUOUS)
		add_runs(f, to, member, 0, number(r, 0), 1, 0);
	else if (is == MPI_COMBINER_VECTOR || is == MPI_COMBINER_HVECTOR)
		add_runs(f, to, member, 0, number(r, 1), number(r, 0),
			 number(r, 2) * (is == MPI_COMBINER_VECTOR ? member->extent : 1));
	else if (is == MPI_COMBINER_INDEXED || is == MPI_COMBINER_INDEXED_BLOCK)
		add_indexed(f, to, member, r, is == MPI_COMBINER_INDEXED, member->extent);
	else if (is == MPI_COMBINER_HINDEXED || is == MPI_COMBINER_HINDEXED_BLOCK)
		add_indexed(f, to, member, r, is == MPI_COMBINER_HINDEXED, 1);
	else if (is == MPI_COMBINER_SUBARRAY || is == MPI_COMBINER_DARRAY ||
		 is == MPI_COMBINER_DUP || is == MPI_COMBINER_RESIZED)
		add_runs(f, to, member, 0, 1, 1, 0);
}

/* Only a pair of a value and a wider index has a hole, and that index ends it. */
static void add_predefined(struct flattening *f, struct element *to, const struct type *type)
{
	MPI_Count index = type->size < type->true_extent ? type->true_extent / 2 : 0;

	append(f, to, (struct fi_sched_blocks){ .len = type->size - index, .count = 1 });
	append(f, to, (struct fi_sched_blocks){ .offset = index, .len = index, .count = 1 });
	to->size = type->size;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the library's own walks of the type */
static struct element flatten(struct flattening *f, const struct type *type)
{
	struct element element = { .extent = type->extent };
	struct recipe r;

	if (!type->size || !type->derived) {
		if (type->size)
			add_predefined(f, &element, type);
		return element;
	}
	if (!read_recipe(&r, type->handle)) {
		f->ret = -FI_ENOMEM;
		return element;
	}
	for (MPI_Count i = 0; i < r.num_types && !f->ret; i++) {
		struct element member;
		struct type measured;

		type_measure(&measured, r.types[i]);
		member = flatten(f, &measured);
		if (r.combiner == MPI_COMBINER_STRUCT)
			add_runs(f, &element, &member, number(&r, 1 + r.num_types + i),
				 number(&r, 1 + i), 1, 0);
		else
			add_members(f, &element, &member, &r);
		array_free(&member.blocks);
	}
	free_recipe(&r);
	if (!f->ret && element.size != type->size)
		f->ret = -FI_EOPNOTSUPP;
	return element;
}

int type_flatten(struct type *type)
{
	struct flattening f = { 0 };
	struct element element = flatten(&f, type);
	const struct fi_sched_blocks *single = single_block(&element);

	type->dense = !type->size || (single && !single->offset && type->size == type->extent);
	if (!type->dense)
		type->layout = layout_of(&f, &element);
	type->is_intricate = f.entries > INTRICATE_ENTRIES;
	array_for_each (opened, &f.opened)
		if (opened->layout != type->layout)
			fi_close(&opened->layout->fid);
	array_free(&f.opened);
	array_free(&element.blocks);
	if (f.ret == -FI_ENOMEM)
		return error_no_memory();
	return f.ret ? error_set(MPI_ERR_TYPE, "a datatype is too large, nested too deeply, or "
					       "made by an unknown constructor") :
		       MPI_SUCCESS;
}
