/* What a rank has done, in a nameless file until it is written as a block of GOAL. */
#ifndef RECORD_EVENTS_H
#define RECORD_EVENTS_H

#include "util/mpi/record/recorder.h"

enum event_kind {
	/* Operations.  They are labelled by their count, from 1. */
	EVENT_CALC,
	EVENT_WRITE,
	EVENT_SEND,
	EVENT_RECV,

	EVENT_AWAIT,   /* the program's next operation requires `before` */
	EVENT_EDGE,    /* within a collective */
	EVENT_COMM,    /* declares one */
	EVENT_MEMBERS, /* its next ranks */
};

/* Where a message lies.  One with gaps has a buffer of its own, in which it is packed. */
struct location {
	uint64_t gapped; /* its first address, or 0 */
	uint64_t offset; /* in that, or else its address */
};

struct event {
	uint8_t kind;
	uint8_t mode;	  /* an enum transfer_mode */
	bool is_apart;	  /* it is in a collective, and not in the program's order */
	bool is_on_start; /* an edge */
	uint32_t site;
	uint32_t peer, tag;
	uint64_t comm;
	union {
		uint64_t len;
		uint64_t before; /* or the first member */
	};
	union {
		struct location at;
		struct {
			uint64_t call, turn;
		};
		uint64_t after; /* or the last member */
	};
};

/* An operation that may have to change. */
struct filed {
	uint64_t label; /* 0 for none */
	uint64_t index; /* in the file */
};

/* Returns 0 or an errno. */
int events_open(void);
struct filed events_add(const struct event *event);
void events_replace(struct filed filed, const struct event *event);
uint64_t events_count_operations(void);
/* Calls `take` for each in turn. */
void events_replay(void (*take)(void *arg, const struct event *event), void *arg);

/* block.c */

/* Counts a transfer from before the recorded part, so that both ends number the rest alike. */
void block_skip_transfer(const struct event *event);
void block_write(FILE *out);

#endif
