/* The layer lives from the first MPI_Init or MPI_Session_init until the last of them is undone. */
#include <dlfcn.h>

#include "util/mpi/runtime/layer.h"

#pragma GCC visibility push(default)
#include "util/mpi/runtime/attach.h"
#pragma GCC visibility pop

#include "util/mpi/intercept/request.h"
#include "util/mpi/intercept/timed.h"
#include "util/mpi/runtime/bootstrap.h"
#include "util/mpi/runtime/endpoint.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/progress.h"
#include "util/mpi/runtime/report.h"

#define MOST_IDLE_PLANS 1024

/* Guards these.  No callback of MPI's takes it, but for the one of MPI_Finalize. */
static pthread_mutex_t lifetime = PTHREAD_MUTEX_INITIALIZER;
static unsigned int sessions;
/* Gives layer.self where the world does not, since the program's sessions may end in any order. */
static MPI_Session own_session;
static bool has_own_session;

static void open_self_in_session(void)
{
	MPI_Group self, world;
	int size;

	library.Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own_session);
	has_own_session = true;
	library.Group_from_session_pset(own_session, "mpi://WORLD", &world);
	PMPI_Group_rank(world, &layer.world_rank);
	PMPI_Group_size(world, &size);
	layer.world_size = size;
	PMPI_Group_free(&world);
	library.Group_from_session_pset(own_session, "mpi://SELF", &self);
	library.Comm_create_from_group(self, "fi_sched_mpi", MPI_INFO_NULL, MPI_ERRORS_RETURN,
				       &layer.self);
	PMPI_Group_free(&self);
	progress_open();
}

static void open_self_in_world(void)
{
	int size;

	PMPI_Comm_rank(MPI_COMM_WORLD, &layer.world_rank);
	PMPI_Comm_size(MPI_COMM_WORLD, &size);
	layer.world_size = size;
	library.Comm_dup(MPI_COMM_SELF, &layer.self);
	PMPI_Comm_set_errhandler(layer.self, MPI_ERRORS_RETURN);
	progress_open();
}

static void close_self(void)
{
	/* Their requests are on it. */
	layer_drop_plans(NULL);
	progress_close();
	library.Comm_free(&layer.self);
}

static void open_layer(void)
{
	layer.cache.most_plans = MOST_IDLE_PLANS;
	layer.cache.destroy = request_destroy;
	comms_open();
	types_open();
	requests_open();
	layer.is_on = true;
}

static void close_own_session(void)
{
	if (has_own_session)
		library.Session_finalize(&own_session);
	has_own_session = false;
}

static void close_layer(void)
{
	layer.is_on = false;
	close_self();
	endpoint_close();
	timed_close();
	types_close();
	comms_close();
	close_own_session();
}

static void stop_world(void)
{
	report_finish();
	pthread_mutex_lock(&lifetime);
	PMPI_Group_free(&layer.world->group);
	procs_release(layer.world);
	layer.world = NULL;
	layer.has_world = false;
	if (!sessions) {
		close_layer();
	} else if (!has_own_session) {
		close_self();
		open_self_in_session();
	}
	pthread_mutex_unlock(&lifetime);
}

/*
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the oldest
 * last.  So this comes after the collectives that libraries call from theirs.
 */
static int finalizing(MPI_Comm handle, int key, void *attribute, void *state)
{
	(void)handle, (void)key, (void)attribute, (void)state;
	if (layer.has_world)
		stop_world();
	return MPI_SUCCESS;
}

/* While there are sessions, MPICH puts that off until the last has ended. */
LAYER_API int MPI_Finalize(void)
{
	if (layer.has_world && sessions)
		stop_world();
	return library.Finalize();
}

static void start_world(void)
{
	int level, keyval;

	PMPI_Query_thread(&level);
	pthread_mutex_lock(&lifetime);
	layer.has_world = true;
	layer.may_call_from_thread = level == MPI_THREAD_MULTIPLE;
	layer.threaded |= layer.may_call_from_thread;
	if (!layer.is_on) {
		open_self_in_world();
		open_layer();
	}
	pthread_mutex_unlock(&lifetime);

	layer.world = bootstrap(MPI_COMM_WORLD, "MPI_Init")->procs;
	procs_hold(layer.world);
	if (layer.world->failed && !sessions) {
		layer_drop_plans(NULL);
		endpoint_close();
	}
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finalizing, &keyval, NULL);
	PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
	PMPI_Comm_free_keyval(&keyval);
}

/* No other process need take part.  They meet when they make a communicator. */
static void start_session(void)
{
	pthread_mutex_lock(&lifetime);
	sessions++;
	/* Each session may belong to another thread, whatever its own level. */
	layer.threaded = true;
	layer.era++;
	if (!layer.is_on) {
		open_self_in_session();
		open_layer();
	}
	pthread_mutex_unlock(&lifetime);
}

static void stop_sessions(void)
{
	if (!layer.has_world) {
		report_finish();
		close_layer();
	} else if (has_own_session) {
		close_self();
		open_self_in_world();
		close_own_session();
	}
}

static int started(int err, enum start_call call)
{
	if (err || layer_is_disabled())
		return err;
	if (call == START_WORLD)
		start_world();
	else
		start_session();
	return MPI_SUCCESS;
}

void fisched_mpi_attach(void *handle, enum start_call call)
{
	if (!layer.is_on)
		library_open(handle);
	if (call != START_NOTHING)
		started(MPI_SUCCESS, call);
}

const char *fisched_mpi_declines(void)
{
	struct comm *comm;

	return layer.is_on && !comm_get(MPI_COMM_WORLD, &comm) ? comm->declined :
								 "it could not start";
}

/* The three that start MPI are reached only in a program that links the layer. */

/* Another library's constructor may start MPI before ours has run. */
static const struct library *opened_library(void)
{
	if (!library.Init)
		library_open(RTLD_NEXT);
	return &library;
}

LAYER_API int MPI_Init(int *argc, char ***argv)
{
	return started(opened_library()->Init(argc, argv), START_WORLD);
}

LAYER_API int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
	return started(opened_library()->Init_thread(argc, argv, required, provided), START_WORLD);
}

LAYER_API int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
	return started(opened_library()->Session_init(info, errhandler, session), START_SESSION);
}

LAYER_API int MPI_Session_finalize(MPI_Session *session)
{
	int err = library.Session_finalize(session);

	pthread_mutex_lock(&lifetime);
	if (!err && sessions && !--sessions)
		stop_sessions();
	pthread_mutex_unlock(&lifetime);
	return err;
}

LIFETIME_CALLS(ALSO_AS_PMPI)
