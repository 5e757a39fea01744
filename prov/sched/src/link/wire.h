/*
 * What peers say to each other, in the host's byte order.  Any change here, in
 * the shared memory or in the protocol's limits takes a new SCHED_WIRE_VERSION, unless it is
 * used only with a peer whose hello asks for it.
 */
#ifndef SCHED_WIRE_H
#define SCHED_WIRE_H

#include <assert.h>
#include <stdint.h>

#include "link/address.h"

#define SCHED_WIRE_MAGIC 0x73636864U
#define SCHED_WIRE_VERSION 6

/* A message is cut into frames only at multiples of this, so never inside an element. */
#define SCHED_CUT ((size_t)64)
/* No link carries a larger payload in one frame, unless that goes DIRECT. */
#define SCHED_MAX_PAYLOAD ((size_t)256 * 1024)

enum sched_frame_type {
	SCHED_FRAME_MSG,     /* starts a message, with its first bytes */
	SCHED_FRAME_DATA,    /* more bytes of it */
	SCHED_FRAME_ABORT,   /* the sender gives it up */
	SCHED_FRAME_PULL,    /* it is matched: send the rest */
	SCHED_FRAME_DONE,    /* the receiver wants no more of it */
	SCHED_FRAME_CREDIT,  /* nothing but the credit that any frame carries */
	SCHED_FRAME_PROBE,   /* asks for a CREDIT, as a sign of life */
	SCHED_FRAME_BYE,     /* the last frame */
	SCHED_FRAME_OFFER,   /* as MSG, but it has a window through which the receiver reads it */
	SCHED_FRAME_RELEASE, /* the receiver has ended its reads */
	SCHED_FRAME_TYPES
};

/* Flags of a MSG or an OFFER, unless they say otherwise. */
enum sched_frame_flag {
	SCHED_TAGGED = 1 << 0,
	SCHED_HAS_DATA = 1 << 1,
	SCHED_REDUCES = 1 << 2,
	SCHED_WHOLE = 1 << 3, /* every byte of the message comes on credit */
	SCHED_WANT_PULL = 1 << 4,
	SCHED_WANT_RECEIPT = 1 << 5,  /* DONE once every byte has arrived */
	SCHED_WANT_DELIVERY = 1 << 6, /* DONE once every byte has landed */
	/* MSG, ABORT: fail the matching receive.  DONE: the message was discarded. */
	SCHED_FAILED = 1 << 7,

	SCHED_ON_CREDIT = 1 << 0, /* DATA: the receiver must keep these bytes */
	SCHED_REWIND = 1 << 0,	  /* PULL: bytes from offset on were dropped */
	SCHED_DIRECT = 1 << 1,	  /* PULL, DATA: in pieces, under the ticket in `tag` */
};

/* The header of every frame.  The link carries the payload's size. */
struct sched_frame {
	uint8_t type;
	uint8_t flags;
	uint8_t datatype;
	union {
		uint8_t op;	   /* if it REDUCES */
		uint8_t placeable; /* otherwise: the rest waits for a PULL, and may go DIRECT */
	};
	uint32_t id;	 /* the sender's number for the message */
	uint32_t credit; /* bytes of budget given back */
	union {
		uint32_t space; /* MSG */
		uint32_t piece; /* PULL DIRECT: the size of every piece but the last */
	};
	uint64_t tag;
	union {
		uint64_t len;	 /* MSG */
		uint64_t offset; /* DATA, PULL */
	};
	uint64_t data;
};

/* The payload of an OFFER: the arguments of an RMA read for the message's first byte. */
struct sched_window {
	uint64_t addr;
	uint64_t key;
};

/* Names a connection at the endpoint that made the token.  The key changes at each new meeting. */
struct sched_token {
	uint32_t index;
	uint32_t key; /* never 0 */
};

enum sched_hello_flag {
	SCHED_HELLO_NO_THREAD = 1 << 0, /* do not time me: I answer only inside my caller's calls */
	SCHED_HELLO_DIRECT = 1 << 1,	/* I know SCHED_DIRECT, and so does a link of mine */
	SCHED_HELLO_READS = 1 << 2,	/* I take an OFFER over the core */
};

/* Enough for a socket address. */
#define SCHED_HELLO_NAME 28

/* The first thing said, each way.  Every version starts with the same three fields. */
struct sched_hello {
	uint32_t magic;
	uint32_t version;
	char name[SCHED_HELLO_NAME];
	uint32_t flags;
	struct sched_token token; /* for the peer to put on what it sends over the core */
	struct sched_token echo;  /* the peer's own token, if this is an answer */
	char rest_of_name[SCHED_ADDRESS_MAX - SCHED_HELLO_NAME + 4];
};

/* Comes before a frame or a hello on the core, which tells neither source nor order. */
struct sched_envelope {
	struct sched_token to; /* zero for a hello */
	uint64_t sequence;
};

static_assert(sizeof(struct sched_frame) == 40, "a frame and 16 bytes fill one cell of a ring");
static_assert(sizeof(struct sched_hello) == 96, "a hello has no padding");

#endif
