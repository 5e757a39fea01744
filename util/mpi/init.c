/* Starting with MPI_Init, on all ranks or on none, and stopping with MPI_Finalize. */
#include <limits.h>
#include <stdlib.h>

#include "call.h"
#include "error.h"
#include "library.h"
#include "progress.h"
#include "repeat.h"
#include "report.h"
#include "request.h"
#include "roster.h"

struct layer layer = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* For a failure that the other ranks cannot be told of in any other way. */
static _Noreturn void give_up(void)
{
	error_print("rank %d: MPI_Init: %s", layer.world_rank, error_cause());
	error_abort();
}

static int start_here(struct card *card)
{
	struct fisched_layout *layout;
	int err = endpoint_open(&card->address);
	int settings_err = report_read_settings();

	roster_describe(card);
	if (err || settings_err)
		return err ? err : settings_err;
	if (fisched_layout_create(1, NULL, 0, &layout))
		return error_set(MPI_ERR_ARG, "FI_SCHED_COLL_ALGORITHM is not valid; "
					      "FI_LOG_LEVEL=warn says more");
	fisched_layout_free(layout);
	return MPI_SUCCESS;
}

/* The ranks may have addresses at which they cannot reach each other.  As roster_find_misfit. */
static int find_unreachable(void)
{
	struct comm *world;
	int err = comm_get(MPI_COMM_WORLD, true, &world);
	int rank;

	if (!err)
		err = call_own(world, &(struct call){ BARRIER, "MPI_Init", .root = 0 });
	rank = err ? layer.world_rank : INT_MAX;
	PMPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
	return rank == INT_MAX ? -1 : rank;
}

/* The lowest rank on which it could not be done, or -1. */
static int start_everywhere(void)
{
	struct card *cards = calloc(layer.world_size, sizeof(*cards));
	int culprit;

	if (!cards) {
		error_no_memory();
		give_up();
	}
	cards[layer.world_rank].failed = start_here(&cards[layer.world_rank]);
	PMPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, cards, sizeof(*cards), MPI_BYTE, MPI_COMM_WORLD);
	culprit = roster_find_misfit(cards);
	if (culprit < 0 && (roster_apply(cards) || comms_open()))
		give_up();
	free(cards);
	return culprit < 0 ? find_unreachable() : culprit;
}

static void close_schedules(void)
{
	repeat_drop(NULL);
	cache_drop(NULL);
	endpoint_close();
}

/*
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the oldest
 * last.  So this comes after the collectives that libraries call from theirs.
 */
static int stop(MPI_Comm handle, int key, void *attribute, void *state)
{
	(void)handle, (void)key, (void)attribute, (void)state;
	report_finish();
	if (layer.state == LAYER_ON)
		close_schedules();
	layer.state = LAYER_OFF;
	progress_close();
	PMPI_Comm_free(&layer.self);
	return MPI_SUCCESS;
}

static int start(int err)
{
	int level, size, keyval, culprit;

	if (err)
		return err;
	library_open();
	PMPI_Query_thread(&level);
	layer.threaded = level == MPI_THREAD_MULTIPLE;
	PMPI_Comm_rank(MPI_COMM_WORLD, &layer.world_rank);
	PMPI_Comm_size(MPI_COMM_WORLD, &size);
	layer.world_size = size;
	PMPI_Comm_dup(MPI_COMM_SELF, &layer.self);
	PMPI_Comm_set_errhandler(layer.self, MPI_ERRORS_RETURN);
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &keyval, NULL);
	PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
	PMPI_Comm_free_keyval(&keyval);
	types_open();
	requests_open();
	progress_open();

	culprit = start_everywhere();
	if (culprit == layer.world_rank)
		error_print("warning: all collectives go to the MPI library, because schedules "
			    "cannot start on rank %d: %s",
			    culprit, error_cause());
	if (culprit >= 0)
		close_schedules();
	layer.state = culprit < 0 ? LAYER_ON : LAYER_FALLBACK;
	return MPI_SUCCESS;
}

LAYER_API int MPI_Init(int *argc, char ***argv)
{
	return start(PMPI_Init(argc, argv));
}

LAYER_API int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
	return start(PMPI_Init_thread(argc, argv, required, provided));
}
