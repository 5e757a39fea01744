/* Commands: what FI_SCHEDULE records, named by the address of a struct fi_context. */
#ifndef SCHED_COMMAND_H
#define SCHED_COMMAND_H

#include <rdma/fi_sched.h>

#include "engine/engine.h"

enum sched_command_state {
	SCHED_WAITING,
	SCHED_ACTIVE,
	SCHED_SUCCEEDED,
	SCHED_STOPPED,
};

/* What a command moves.  It holds the layouts that it was given, even those it has no use for. */
struct sched_load {
	size_t bytes;
	struct fid_sched_layout *layouts[2];
};

struct sched_command {
	const struct sched_kind *kind;
	struct sched_schedule *schedule; /* NULL until a set-up takes it */
	uint64_t run;			 /* the last that started it; in others it is waiting */
	enum sched_command_state state;
	uint32_t vertex;
	bool missing;  /* a buffer or function is NULL */
	bool at_once;  /* it starts inside fi_sched_run */
	bool released; /* its parents are done, which an early receive does not wait for */
	bool gated;    /* an early receive that lands only once released */
	bool is_void;  /* a transfer that has no message */
	struct fi_context *context;
	struct sched_hash_node by_context;
	struct sched_load load;
	struct sched_keep keep; /* until it is updated */
};

enum sched_access {
	SCHED_READS,
	SCHED_WRITES,
	SCHED_RECEIVES,
	SCHED_ACCESSES
};

struct sched_span {
	uintptr_t start;
	uintptr_t end;
	enum sched_access access;
};

/* What set-up, errors and reports need to know of any command. */
struct sched_summary {
	struct sched_peer *peer; /* NULL for none, or any */
	bool has_tag;
	uint64_t tag;
	size_t len;
	size_t moved; /* bytes so far, while it is active */
	size_t num_spans;
	struct sched_span spans[3 * SCHED_IOV_LIMIT];
};

struct sched_kind {
	const char *name;
	size_t size;
	bool is_send;
	bool is_receive;
	/* Leads to one sched_command_done, now or later. */
	void (*start)(struct sched_command *command);
	/* Hastens that, for an active command. */
	void (*abort)(struct sched_command *command, bool spread);
	/* If set, tells the peer that the command will never start. */
	void (*skip)(struct sched_command *command);
	/* If set, fills in a zeroed summary. */
	void (*summarize)(const struct sched_command *command, struct sched_summary *summary);
};

/* The table: command.c */

struct sched_command *sched_command_find(struct sched_port *port, const void *context);

/*
 * The command to fill in, new or existing, for a call whose arguments are valid.
 * Nothing may fail after this, so that no update is half applied.
 */
int sched_command_prepare(struct sched_port *port, void *context, const struct sched_kind *kind,
			  bool missing, struct sched_command **command);
void sched_command_set_load(struct sched_command *command, struct sched_load load);
void sched_command_release(struct sched_port *port, struct sched_command *command);
void sched_commands_free(struct sched_port *port);

void sched_command_summarize(const struct sched_command *command, struct sched_summary *summary);
void sched_summary_add(struct sched_summary *summary, const struct sched_buffer *buffer,
		       enum sched_access access);

/* Transfers: transfer.c.  Of each operation, the caller's fields but `done` are copied. */

/* What only fi_sched_send and fi_sched_recv have. */
struct sched_region_args {
	struct fid_sched_layout *layout;
	bool is_void;
};

int sched_prepare_send(struct sched_port *port, void *context, const struct sched_send *send,
		       struct sched_region_args args);
int sched_prepare_recv(struct sched_port *port, void *context, const struct sched_recv *recv,
		       bool has_operand, struct sched_region_args args);
int sched_prepare_rma(struct sched_port *port, void *context, struct sched_peer *peer,
		      const struct sched_rma_args *args);
struct sched_recv *sched_command_recv(struct sched_command *command);

/* Local commands: local.c */

int sched_prepare_noop(struct sched_port *port, void *context);
int sched_prepare_copy(struct sched_port *port, void *context, const struct fi_sched_strided *copy);
int sched_prepare_copy_region(struct sched_port *port, void *context,
			      const struct fi_sched_region *dst, const struct fi_sched_region *src);
int sched_prepare_reduce(struct sched_port *port, void *context, void *out, const void *left,
			 const void *right, size_t len, unsigned int datatype, unsigned int op);
bool sched_do_chore(struct sched_engine *engine);

/* Calls: call.c */

extern const struct sched_kind sched_call_kind;

int sched_prepare_call(struct sched_port *port, void *context, fi_sched_call_fn fn, void *arg,
		       enum sched_call_queue queue);
int sched_call_finish(struct sched_port *port, void *context, int status);
/* Runs one call that the driver may, without the lock.  False if there is none. */
bool sched_run_call(struct sched_engine *engine, enum sched_driver driver);

#endif
