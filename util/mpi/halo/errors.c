/* How an error reaches the user, and how a collective call that fails on one rank fails on all. */
#include <limits.h>
#include <stdio.h>

#include "halo.h"

#define FUNCTION "MPIX_Halo"

static int halo_code = MPI_ERR_OTHER;

/* The class is new too, as MPICH loses the string of a code that is added to a predefined one. */
static void add_code(void)
{
	int class;

	PMPI_Add_error_class(&class);
	PMPI_Add_error_string(class, "halo error");
	PMPI_Add_error_code(class, &halo_code);
}

int halo_raise(MPI_Comm comm, const char *function, int err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (err == MPI_ERR_OTHER) {
		pthread_once(&once, add_code);
		PMPI_Add_error_string(halo_code, error_cause());
		err = halo_code;
	}
	return error_raise(comm, function, err);
}

int halo_agree(struct comm *comm, int err)
{
	int first = err ? (int)comm->group.rank : INT_MAX;
	char cause[MPI_MAX_ERROR_STRING] = "";
	int lost;

	if (err)
		snprintf(cause, sizeof(cause), "%s", error_cause());
	lost = call_own(comm,
			&(struct call){ ALLREDUCE, FUNCTION, .send = { .buf = MPI_IN_PLACE },
					.recv = { .buf = &first, .count = 1, .type = MPI_INT },
					.op = MPI_MIN });
	if (lost || first == INT_MAX)
		return lost;
	lost = call_own(
		comm,
		&(struct call){ BCAST, FUNCTION,
				.recv = { .buf = cause, .count = sizeof(cause), .type = MPI_BYTE },
				.root = first });
	if (lost || err)
		return lost ? lost : err;
	return halo_refuse("on rank %d: %s", first, cause);
}
