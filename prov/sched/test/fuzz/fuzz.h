/*
 * The fuzz target: the real link and protocol layers, over a core and a host that are
 * mocks in memory.  An input is a script for the endpoint's user, its peers and the mocks.
 */
#ifndef SCHED_FUZZ_H
#define SCHED_FUZZ_H

#include <stdio.h>
#include <sys/param.h>

#include "link/core/core.h"
#include "link/shm/shm.h"
#include "proto/proto.h"
#include "prov/sched/test/allocator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

#define require(condition)                                                                      \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

/* The script: script.c.  Past its end it reads as zeros. */

struct script {
	const uint8_t *next, *end;
};

#define LARGEST_SIZE (2 * SCHED_MAX_PAYLOAD + SCHED_SLOT_SIZE)

uint8_t take_byte(struct script *script);
/* Mostly small, and otherwise near one of the protocol's limits. */
size_t take_size(struct script *script);
/* Overwrites some of the bytes with the script's own. */
void corrupt(struct script *script, void *bytes, size_t size);

#define take_from(script, array) ((array)[take_byte(script) % LENGTH(array)])

/* Every message has the same bytes, so any that land or go out can be checked. */
const char *payload_at(uint64_t offset);

/* The endpoint under test: target.c */

enum role {
	REMOTE,
	OTHER_REMOTE,
	LOCAL,
	SELF,
	ROLES
};

extern struct sched_proto endpoint;
extern struct sched_peer *peers[ROLES];

/* What all inputs so far have brought about. */
extern struct tally {
	unsigned long sent;
	unsigned long received[ROLES];
	unsigned long rejected;
	unsigned long pieces; /* that came directly */
} tally;

struct sched_address address_of(enum role role);
/* Counts bytes against an input's allowance, which keeps every input quick. */
void spend(size_t bytes);

/* Its user: user.c */

void user_send(struct script *script, enum role role);
void user_receive(struct script *script, enum role role);
void user_claim(struct script *script, enum role role);
void user_open_gate(struct script *script, enum role role);
void user_abort(struct script *script, enum role role);
void user_abort_gated(void);
/* The unfinished send that has this id, or NULL. */
const struct sched_send *user_find_send(const struct sched_peer *peer, uint32_t id);
/* Whether every operation has had its callback. */
bool user_is_idle(void);

/* Its peers: peer.c */

void peers_reset(void);
void peer_meet(struct script *script, enum role role);
void peer_hello(struct script *script, enum role role);
void peer_signal(struct script *script, enum role role);
void peer_message(struct script *script, enum role role);
void peer_data(struct script *script, enum role role);
void peer_control(struct script *script, enum role role);
void peer_read_ring(struct script *script, enum role role);
void peer_lie_about_ring(struct script *script, enum role role);
/* The core has sent this. */
void peer_hear_packet(const void *start, const void *payload, size_t size);

/* What must hold at each frame: check.c */

void check_payload(const struct sched_frame *frame, const void *payload, size_t size);
/* Steps in between the endpoint's links and its protocol. */
void check_arrivals(void);

/* The core provider: mock_core.c */

extern const struct sched_core_domain mock_core;
extern struct fi_info mock_core_info;

/* What the core returns for a send: 0, or an error. */
extern int mock_core_answer;
/* No more receives may be posted for it, since nothing would ever end them. */
extern uint64_t mock_aborted_tag;

/* A packet arrives, or a receive fails with err. */
void mock_core_deliver(const struct iovec parts[2], int err);
/* A tagged packet arrives.  If it only `begins`, its receive is beyond cancelling, and waits. */
void mock_core_deliver_piece(enum role role, uint64_t tag, const struct iovec parts[2],
			     bool begins);
/* The connection breaks, which fails the pieces that have begun. */
void mock_core_break(enum role role);
void mock_core_complete_send(unsigned int index, int err);

/* The host, instead of socket.c, memory.c, poller.c and quirks.c: mock_host.c */

extern uint64_t mock_now;
/* What connecting to the local peer returns.  With -FI_EAGAIN, no descriptor can be sent either. */
extern int mock_connect_answer;
/* Its bell, that is. */
extern bool mock_peer_is_gone;

void mock_host_reset(void);
/* And mappings. */
int mock_open_descriptors(void);
/* The local peer connects.  Its socket is then the newest. */
void mock_socket_call(void);
/* It says this on a socket, counted from the newest.  With size 0 it hangs up. */
void mock_socket_say(unsigned int index, const void *message, size_t size, bool with_memory);

#endif
