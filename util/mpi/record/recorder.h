/*
 * The recorder of one rank.  It appends the program's operations to a file as they start, fills in
 * each receive when it is done, and writes all ranks as GOAL in MPI_Finalize.
 */
#ifndef RECORDER_H
#define RECORDER_H

#include <stdio.h>

#include "util/mpi/record/calls.h"
#include "util/mpi/runtime/collectives.h"
#include "util/mpi/runtime/handles.h"

enum phase {
	BEFORE, /* the part that is recorded */
	DURING,
	AFTER,
};

/* What is not in the file, or only in part. */
enum omission {
	OMITS_ONE_SIDED,
	OMITS_FILES,
	OMITS_TRANSFERS,
	OMITS_COLLECTIVES,
	OMITS_VALUES,
	NUM_OMISSIONS
};

/* A handler holds the lock, but for the time that its call is in MPI. */
extern struct recorder {
	pthread_mutex_t lock;
	const char *path;
	MPI_Comm comm; /* a world of its own, which returns errors */
	int rank, size;
	uint32_t per_host; /* 0 unless hosts have consecutive ranks */
	enum phase phase;
	bool is_partial;
	bool needs_turns; /* transfers are missing before or between those of the file */
	uint64_t began, ended;
	uint64_t omitted[NUM_OMISSIONS];
	int error; /* an errno, after which nothing more is recorded */
} recorder;

void recorder_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void recorder_fail(int err);
/* Zeroed, or NULL after recorder_fail. */
void *recorder_alloc(size_t size);

static inline void recorder_omit(enum omission omission)
{
	recorder.omitted[omission] += recorder.phase == DURING;
}

/* One of the program's calls, and what its name says. */
struct handling {
	struct invocation *call;
	unsigned int variant; /* the handler's own */
	enum form form;
	bool is_wide; /* its counts are MPI_Count */
};

#define ARG(handling, type, i) ((type)(handling)->call->args[i])

static inline int64_t count_at(const struct handling *h, int i)
{
	return h->is_wide ? ARG(h, MPI_Count, i) : ARG(h, int, i);
}

/* Makes the call, without the lock. */
int recorder_invoke(const struct handling *h);
/* The program is in MPI until the handler returns, and not computing. */
void recorder_stop_clock(void);
/* Adds the computing since the last operation.  With `always`, even if there was next to none. */
void recorder_add_calc(bool always);

/* sites.c */

/* From 1. */
uint32_t site_of(const struct invocation *call);
void sites_write(FILE *out);

/* comms.c */

struct recorded_comm {
	unsigned int refs;
	uint64_t id; /* equal on all members; 0 for the world */
	uint64_t membership;
	bool is_inter, has_strangers;
	int rank, size;		  /* on an intercommunicator, the size is the remote one */
	uint64_t calls, children; /* so far */
	struct fisched_layout *layout;
	int members[]; /* in the world, or MPI_UNDEFINED */
};

/* NULL for MPI_COMM_NULL, and without memory. */
struct recorded_comm *comm_of(MPI_Comm handle);
void comm_drop(struct recorded_comm *comm);

enum constructor {
	MAKES_COMM_APART, /* with no call on all of a parent */
	MAKES_COMM,
	DUPLICATES_COMM,
	DUPLICATES_COMM_LATER, /* with a request */
};

int handle_constructor(const struct handling *h);
int handle_destructor(const struct handling *h);

/* requests.c, transfers.c and collectives.c */

enum transfer_mode {
	STANDARD,
	BUFFERED,
	SYNCHRONOUS,
	RECEIVE,
	LOST, /* a receive that only takes its turn */
};

enum completion_flags {
	OF_ARRAY = 1 << 0,
	HAS_INDEX = 1 << 1,
	HAS_INDICES = 1 << 2,
	HAS_FLAG = 1 << 3,
	BY_VALUE = 1 << 4,
};

int handle_completion(const struct handling *h); /* the variant is completion_flags */
int handle_start(const struct handling *h);	 /* likewise */
int handle_free(const struct handling *h);
int handle_transfer(const struct handling *h); /* a transfer_mode */
int handle_sendrecv(const struct handling *h);
int handle_probe(const struct handling *h); /* whether it takes the message */
int handle_matched_receive(const struct handling *h);
int handle_collective(const struct handling *h); /* an enum collective */

/* merge.c */

/* Both are collective.  A failure to start ends the job. */
void merge_open(void);
void merge_close(void);
/* The job is ending without MPI_Finalize.  It is safe in a signal handler. */
void merge_abandon(void);

#endif
