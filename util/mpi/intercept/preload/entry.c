/* The entry points.  Each is one indirect jump, once its route is known. */
#include "preload.h"

#define CALL(target, n) CALL_WITH(target, n)(LIST_##n())
#define FIND(routes, call) route_find(routes, call, __builtin_return_address(0))

/* The first call has a function of its own, so that the others save no registers. */
#define FORWARD(name, routes, call, n)                                          \
	static __attribute__((cold, noinline)) int first_##name(LIST_##n(word)) \
	{                                                                       \
		return CALL(FIND(routes, call), n);                             \
	}                                                                       \
                                                                                \
	PRELOAD_API int name(LIST_##n(word))                                    \
	{                                                                       \
		function target = (routes)[call];                               \
                                                                                \
		return target ? CALL(target, n) : first_##name(LIST_##n());     \
	}

#define FORWARD_MPI(prefix, name, n) FORWARD(prefix##_##name, mpi_routes, CALL_##prefix##_##name, n)
#define FORWARD_PMPI(prefix, name, n) \
	FORWARD(P##prefix##_##name, pmpi_routes, CALL_##prefix##_##name, n)

LAYER_CALLS(FORWARD_MPI)
LAYER_CALLS(FORWARD_PMPI)
HALO_CALLS(FORWARD_MPI)

/* These look at their caller every time, as the calls that start MPI do: see route_find. */
PRELOAD_API int MPI_Finalize(void)
{
	return CALL(FIND(mpi_routes, CALL_MPI_Finalize), 0);
}

PRELOAD_API int PMPI_Finalize(void)
{
	return CALL(FIND(pmpi_routes, CALL_MPI_Finalize), 0);
}

/* Counts this thread's calls that start MPI, so that one can tell if it has led to another. */
static _Thread_local unsigned int starts;

/*
 * The layer starts in the innermost call, so that it is there for a tool's own set-up.  That is
 * the PMPI_ one, unless a tool goes straight to the library.
 */
#define START(name, routes, call, n)                                                  \
	PRELOAD_API int name(LIST_##n(word))                                          \
	{                                                                             \
		unsigned int number = ++starts;                                       \
		function target = FIND(routes, call);                                 \
		int err;                                                              \
                                                                                      \
		if (target != (routes)[call])                                         \
			return CALL(target, n);                                       \
		start_prepare();                                                      \
		err = CALL(target, n);                                                \
		if (!err && starts == number)                                         \
			start_layer((call) == CALL_MPI_Session_init ? START_SESSION : \
								      START_WORLD);   \
		return err;                                                           \
	}

#define START_BOTH(prefix, name, n)                       \
	START(MPI_##name, mpi_routes, CALL_MPI_##name, n) \
	START(PMPI_##name, pmpi_routes, CALL_MPI_##name, n)

START_CALLS(START_BOTH)
