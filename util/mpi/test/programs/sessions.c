/*
 * A program on MPI's sessions, in which rank 0 calls 8 collectives.  Usage: sessions [before|after]
 * With an argument, it calls MPI_Init before or after they start.  They outlive the world that
 * came before them, and the one that came after outlives them.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

#ifdef MPI_SESSION_NULL
static void check_sum(MPI_Comm comm)
{
	MPI_Request request;
	int rank, size, sum;

	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	if (sum != size * (size - 1) / 2)
		abort();
}

/* Of the processes from `first` on, in reverse.  MPI_COMM_NULL on the others. */
static MPI_Comm make_comm(MPI_Session session, int first)
{
	MPI_Comm comm = MPI_COMM_NULL;
	MPI_Group all, some;
	int rank, size;

	MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
	MPI_Group_rank(all, &rank);
	MPI_Group_size(all, &size);
	MPI_Group_range_incl(all, 1, (int[][3]){ { size - 1, first, -1 } }, &some);
	if (rank >= first)
		MPI_Comm_create_from_group(some, first ? "some" : "all", MPI_INFO_NULL,
					   MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Group_free(&some);
	MPI_Group_free(&all);
	return comm;
}

static void use(MPI_Session session)
{
	MPI_Comm some = make_comm(session, 1), comms[4] = { make_comm(session, 0) };
	MPI_Request request;
	int rank;

	if (some != MPI_COMM_NULL) {
		check_sum(some);
		MPI_Comm_free(&some);
	}
	MPI_Comm_rank(comms[0], &rank);
	MPI_Comm_split(comms[0], rank % 2, 0, &comms[1]);
	MPI_Comm_dup(comms[0], &comms[2]);
	MPI_Comm_idup(comms[1], &comms[3], &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	for (int i = 0; i < 4; i++) {
		check_sum(comms[i]);
		MPI_Comm_free(&comms[i]);
	}
}

static void end_world(void)
{
	check_sum(MPI_COMM_WORLD);
	check_sum(MPI_COMM_SELF);
	MPI_Finalize();
}

int main(int argc, char **argv)
{
	bool before = argc > 1 && !strcmp(argv[1], "before"), after = argc > 1 && !before;
	MPI_Session first, second;

	if (before)
		MPI_Init(&argc, &argv);
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
	if (after)
		MPI_Init(&argc, &argv);
	use(first);
	MPI_Session_finalize(&first);
	if (before)
		end_world();
	use(second);
	MPI_Session_finalize(&second);
	if (after)
		end_world();
	return fputs("PASS\n", stdout) < 0;
}
#else
int main(void)
{
	puts("this MPI has no sessions");
}
#endif
