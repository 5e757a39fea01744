/* What a job knows besides its operations, if it was recorded from an MPI program. */
#ifndef ANALYSIS_JOB_RECORDING_H
#define ANALYSIS_JOB_RECORDING_H

#include "util/analysis/job/job.h"
#include "util/lib/base/array.h"

/* All that must be equal for a send to match a receive.  The tag of an operation is its id. */
struct channel {
	uint64_t tag;
	uint64_t call; /* of a collective on the communicator, from 1; 0 for point-to-point */
	uint64_t turn;
	uint64_t comm; /* in the job's names; 0 for the world */
};

/* Where the program called MPI.  Both are in the job's names. */
struct site {
	uint32_t function, place;
};

struct communicator {
	uint32_t first, size; /* in the list of members */
};

struct recording {
	bool is_partial;
	uint32_t per_host; /* 0 if it is not known */
	uint64_t elapsed;  /* in nanoseconds; likewise */
	struct table channels, sites;
	struct table comm_names; /* the index of each, plus 1 */
	ARRAY_OF(struct communicator) comms;
	ARRAY_OF(uint32_t) members;
};

/* In a job that is no recording, it has only the tag. */
static inline struct channel job_channel(const struct fisched_job *job, uint32_t op)
{
	struct channel channel = { .tag = job->ops[op].op.tag };

	if (job->recording)
		memcpy(&channel, table_key(&job->recording->channels, (uint32_t)channel.tag),
		       sizeof(channel));
	return channel;
}

/* Site 0 has empty texts. */
static inline struct site job_site(const struct fisched_job *job, uint32_t id)
{
	struct site site = { 0 };

	if (id)
		memcpy(&site, table_key(&job->recording->sites, id), sizeof(site));
	return site;
}

/* NULL for the world, and for one that is not declared. */
static inline const struct communicator *job_communicator(const struct fisched_job *job,
							  uint32_t name)
{
	uint32_t id = table_find(&job->recording->comm_names, &name, sizeof(name));

	return id ? &job->recording->comms.items[id - 1] : NULL;
}

#endif /* ANALYSIS_JOB_RECORDING_H */
