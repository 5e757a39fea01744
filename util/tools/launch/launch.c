/* Chooses the back end. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend.h"

#ifdef HAVE_OPENMPI
#define OPENMPI_BACKEND (&launch_openmpi)
#else
#define OPENMPI_BACKEND NULL
#endif

#ifdef HAVE_MPICH
#define MPICH_BACKEND (&launch_mpich)
#else
#define MPICH_BACKEND NULL
#endif

/* Each mpirun is known by the variables that it sets. */
static const struct mpirun {
	const char *name;
	const char *ranks;
	const char *local_ranks;
	const struct launch_backend *backend;
} mpiruns[] = {
	{ "Open MPI", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", OPENMPI_BACKEND },
	{ "MPICH", "PMI_SIZE", "MPI_LOCALNRANKS", MPICH_BACKEND },
};

/* The one whose job this process has joined. */
static const struct mpirun *joined;

/* 0 unless the variable holds a count. */
static int count_in(const char *variable)
{
	const char *text = getenv(variable);
	long count = text ? strtol(text, NULL, 10) : 0;

	return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static const struct mpirun *find_mpirun(void)
{
	for (size_t i = 0; i < sizeof(mpiruns) / sizeof(*mpiruns); i++) {
		if (count_in(mpiruns[i].ranks) && count_in(mpiruns[i].local_ranks))
			return &mpiruns[i];
	}
	return NULL;
}

int launch_default_ranks(int otherwise)
{
	const struct mpirun *mpirun = find_mpirun();

	return mpirun ? count_in(mpirun->ranks) : otherwise;
}

int launch_local_ranks(void)
{
	return count_in(joined->local_ranks);
}

bool launch_spans_hosts(void)
{
	return joined && launch_local_ranks() < count_in(joined->ranks);
}

void launch_default_provider_path(void)
{
	setenv("FI_PROVIDER_PATH", LAUNCH_PROVIDER_DIR, 0);
}

int launch_run(const struct launch_attr *attr, launch_rank_fn fn, void *arg)
{
	const struct mpirun *mpirun = attr->mpirun ? find_mpirun() : NULL;

	if (attr->ranks < 1 || attr->ranks > LAUNCH_MAX_RANKS) {
		launch_warn(NULL, "a job has 1 to %d ranks, not %d", LAUNCH_MAX_RANKS, attr->ranks);
		return LAUNCH_EXIT_USAGE;
	}
	if (!mpirun)
		return launch_fork.run(attr, fn, arg);

	if (!mpirun->backend) {
		launch_warn(NULL, "started by the mpirun of %s, but built without it",
			    mpirun->name);
		return LAUNCH_EXIT_USAGE;
	}
	if (attr->ranks != count_in(mpirun->ranks)) {
		launch_warn(NULL, "the job has %d ranks, but mpirun started %d", attr->ranks,
			    count_in(mpirun->ranks));
		return LAUNCH_EXIT_USAGE;
	}
	joined = mpirun;
	return mpirun->backend->run(attr, fn, arg);
}

int launch_rank(const struct launch_job *job)
{
	return job->rank;
}

int launch_size(const struct launch_job *job)
{
	return job->size;
}

bool launch_is_bound(const struct launch_job *job)
{
	return job->bound;
}

void launch_barrier_polling(struct launch_job *job, void (*poll)(void *arg), void *arg)
{
	job->backend->barrier(job, poll, arg);
}

void launch_barrier(struct launch_job *job)
{
	launch_barrier_polling(job, NULL, NULL);
}

void launch_allgather(struct launch_job *job, const void *mine, void *all, size_t len)
{
	job->backend->allgather(job, mine, all, len);
}

/* Either launcher ends the other ranks when it sees this status. */
void launch_abort(const struct launch_job *job)
{
	(void)job;
	fflush(NULL);
	/* Not exit: libfabric's destructor would unload providers whose threads still run. */
	_exit(EXIT_FAILURE);
}
