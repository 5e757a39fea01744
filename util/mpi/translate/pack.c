/* Between a user's buffer and packed bytes, at any size. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/datatype.h"

/* MPI_Pack counts bytes in an int. */
#define MOST_AT_ONCE (1 << 30)

/* `size` bytes as one element. */
static MPI_Datatype bytes_type(MPI_Count size)
{
	int counts[] = { (int)(size / MOST_AT_ONCE), (int)(size % MOST_AT_ONCE) };
	MPI_Aint offsets[] = { 0, size - counts[1] };
	MPI_Datatype parts[] = { MPI_DATATYPE_NULL, MPI_BYTE };
	MPI_Datatype whole;

	PMPI_Type_contiguous(MOST_AT_ONCE, MPI_BYTE, &parts[0]);
	PMPI_Type_create_struct(2, counts, offsets, parts, &whole);
	PMPI_Type_commit(&whole);
	library.Type_free(&parts[0]);
	return whole;
}

/* For what MPI_Pack refuses: an element too large for it, and MPI_BOTTOM in MPICH. */
static int move_by_message(const struct type *type, void *buf, int count, void *packed, bool pack)
{
	static atomic_uint next_tag;
	int tag = (int)(atomic_fetch_add(&next_tag, 1) % LAYER_UNUSED_TAG);
	MPI_Datatype bytes = bytes_type(count * type->size);
	int err = pack ? PMPI_Sendrecv(buf, count, type->handle, 0, tag, packed, 1, bytes, 0, tag,
				       layer.self, MPI_STATUS_IGNORE) :
			 PMPI_Sendrecv(packed, 1, bytes, 0, tag, buf, count, type->handle, 0, tag,
				       layer.self, MPI_STATUS_IGNORE);

	library.Type_free(&bytes);
	return err;
}

static int move(const struct type *type, uintptr_t buf, MPI_Count count, char *packed, bool pack)
{
	if (!count || !type->size)
		return MPI_SUCCESS;
	if (type->dense) {
		memcpy(pack ? packed : (char *)buf, pack ? (char *)buf : packed,
		       count * type->size);
		return MPI_SUCCESS;
	}
	while (count) {
		int step = (int)MIN(count, MAX(MOST_AT_ONCE / type->size, 1));
		MPI_Count len = step * type->size;
		int position = 0;
		bool can_pack = buf && len <= INT_MAX;
		int err = MPI_SUCCESS;

		if (can_pack && pack)
			err = PMPI_Pack((void *)buf, step, type->handle, packed, (int)len,
					&position, layer.self);
		else if (can_pack)
			err = PMPI_Unpack(packed, (int)len, &position, (void *)buf, step,
					  type->handle, layer.self);
		/* With some 900 types alive, MPICH 4.0 packs nothing of some, and says it
		 * succeeded. */
		if (!err && position != len)
			err = move_by_message(type, (void *)buf, step, packed, pack);
		if (err) {
			PMPI_Error_class(err, &err);
			return error_set(err, "the MPI library cannot %s the datatype",
					 pack ? "pack" : "unpack");
		}
		buf += step * type->extent;
		packed += len;
		count -= step;
	}
	return MPI_SUCCESS;
}

int type_pack(const struct type *type, const void *buf, MPI_Count count, void *packed)
{
	return move(type, (uintptr_t)buf, count, packed, true);
}

int type_unpack(const struct type *type, void *buf, MPI_Count count, const void *packed)
{
	return move(type, (uintptr_t)buf, count, (char *)packed, false);
}
