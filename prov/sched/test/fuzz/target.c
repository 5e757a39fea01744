/* Runs one script from opening the endpoint to closing it, and checks what must hold by then. */
#include <arpa/inet.h>

#include "base/clock.h"
#include "fuzz.h"
#include "reduce/reduce.h"

#define ALLOWANCE ((size_t)4 << 20)
#define ACTION_COST (ALLOWANCE / 1000)
/* Enough to outgrow a pool or a hash table. */
#define REPEATS 70

struct sched_proto endpoint;
struct sched_peer *peers[ROLES];
struct tally tally;

static size_t spent;

void spend(size_t bytes)
{
	spent += bytes;
}

struct sched_address address_of(enum role role)
{
	/* 192.0.2.1 is reserved for examples, and only the mocks ever see it. */
	in_addr_t ip = role < LOCAL ? 0xc0000201 : INADDR_LOOPBACK;
	struct sockaddr_in name = { .sin_family = AF_INET,
				    .sin_port = htons(role + 1),
				    .sin_addr = { htonl(ip) } };
	struct sched_address address;

	sched_address_read(&address, &name);
	return address;
}

static void drive(void)
{
	sched_proto_poll(&endpoint);
	sched_links_flush(&endpoint.links);
}

static void sleep_for(uint64_t time)
{
	sched_links_arm(&endpoint.links, mock_now);
	mock_now += time;
	sched_links_disarm(&endpoint.links);
	sched_proto_tick(&endpoint, mock_now);
	drive();
}

static void make_progress(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);

	(void)role;
	for (int i = 0; i <= choice % 16; i++) {
		if (choice & 16)
			sleep_for(choice / 32 * (40 * SCHED_MS));
		else
			drive();
	}
}

static void complete_send(struct script *script, enum role role)
{
	static const int errors[] = { 0, 0, 0, 0, 0, 0, FI_ECANCELED, FI_ENOMEM };
	int err = take_from(script, errors);

	mock_core_complete_send(role, err);
	drive();
}

/* As though much earlier traffic had used up credit, which would take too long to send. */
static void use_credit(struct script *script, struct sched_peer *peer)
{
	static const size_t limits[] = { SCHED_BUDGET, SCHED_CAP };
	size_t used = take_from(script, limits);

	used -= take_size(script);
	peer->spent = MAX(peer->spent, used);
	peer->held = MAX(peer->held, used);
	peer->owed = MAX(peer->owed, MIN(used, SCHED_BUDGET) / 2);
}

static void change_conditions(struct script *script, enum role role)
{
	static const int core_answers[] = { 0, -FI_EAGAIN, -FI_EAGAIN, -FI_ECONNRESET };
	static const int connect_answers[] = { 0, -FI_ECONNREFUSED, -FI_EAGAIN, -FI_EACCES,
					       -FI_EMFILE };

	switch (take_byte(script) % 5) {
	case 0:
		mock_core_answer = take_from(script, core_answers);
		break;
	case 1:
		mock_connect_answer = take_from(script, connect_answers);
		break;
	case 2:
		fail_allocation(take_byte(script) % 4, role % 2);
		break;
	case 3:
		if (role != SELF)
			use_credit(script, peers[role]);
		break;
	default:
		sched_conn_revive(&peers[role]->conn);
	}
}

/* An action's first byte says what is done, with which peer, and how often. */
static void act(struct script *script)
{
	static void (*const actions[16])(struct script * script, enum role role) = {
		make_progress, complete_send, change_conditions, user_send,
		user_receive,  user_claim,    user_open_gate,	 user_abort,
		peer_meet,     peer_hello,    peer_signal,	 peer_message,
		peer_data,     peer_control,  peer_read_ring,	 peer_lie_about_ring,
	};
	uint8_t choice = take_byte(script);
	const uint8_t *arguments = script->next;

	for (int i = choice >= 192 ? REPEATS : 1; i-- && spent < ALLOWANCE; spend(ACTION_COST)) {
		script->next = arguments;
		actions[choice % 16](script, choice / 16 % ROLES);
	}
}

static void ignore_write(struct sched_proto *proto, const struct fi_cq_data_entry *entry)
{
	(void)proto;
	(void)entry;
}

/* A receive of 448 bytes, and a message for it of which all but 64 may come directly. */
static void begin_placing(enum role role)
{
	static const uint8_t bytes[] = { 0, 0, 151, SCHED_WANT_PULL, 12, 151, 145, 8 };
	struct script script = { bytes, bytes + sizeof(bytes) };

	user_receive(&script, role);
	peer_message(&script, role);
}

static void open_endpoint(struct script *script, uint8_t choice)
{
	static struct sched_settings settings;
	static struct sched_poller poller;

	settings = (struct sched_settings){ .shm = !(choice & 1),
					    .log_frames = choice & 2,
					    .progress_thread = !(choice & 128),
					    .peer_timeout = SCHED_SECOND };
	spent = 0;
	mock_host_reset();
	peers_reset();
	endpoint = (struct sched_proto){ .remote_write = ignore_write };
	require(!sched_proto_init(&endpoint, &settings, &poller, &mock_core, &mock_core_info));
	/* So that short messages have many pieces. */
	endpoint.links.link[SCHED_NETWORK_LINK]->limits.direct_piece =
		choice & 64 ? SCHED_SLOT_SIZE : SCHED_CUT;
	/* Those warnings heed no log level. */
	endpoint.links.told_of_limit = sched_shm_of(&endpoint.links)->told_of_backlog = true;
	/* Or its short lanes would never be reached. */
	for (unsigned int i = 0, taken = take_byte(script) % 64; taken < 40 && i < taken; i++)
		sched_shm_of(&endpoint.links)->lanes[i].is_retired = true;
	require(!sched_links_enable(&endpoint.links));
	check_arrivals();
	for (enum role role = 0; role < ROLES; role++) {
		struct sched_address address = address_of(role);

		peers[role] = sched_peer_of(sched_links_get(&endpoint.links, &address));
		require(peers[role]);
	}
	/* Most scripts would otherwise be spent on getting this far. */
	if (choice & 4)
		return;
	peer_meet(script, REMOTE);
	peer_meet(script, LOCAL);
	for (enum role role = 0; choice & 16 && role < SELF; role++)
		peers[role]->spent = SCHED_BUDGET - 2 * SCHED_CUT;
	if (choice & 32)
		begin_placing(choice & 2 ? LOCAL : REMOTE);
}

/* Whatever the peers have done, nothing may be left waiting once they are gone. */
static void lose_peers(void)
{
	struct sched_links *links = &endpoint.links;
	int rounds = 0;

	/* Over and over, because a hello that is still in the core brings a connection back. */
	do {
		require(rounds++ < 10000);
		sleep_for(SCHED_SECOND);
		/* A process of this host that may be alive is left to end its piece. */
		if (rounds > 100)
			mock_core_break(LOCAL);
		for (uint32_t i = 0; i < links->count; i++)
			sched_conn_fail(links->conns[i], FI_EHOSTUNREACH, "the script has ended");
	} while (!user_is_idle() || !sched_list_empty(&links->pending));
	require(!endpoint.inbound.count && !endpoint.sends.count);
	require(!endpoint.match.posted.count && !endpoint.match.num_wild);
	for (uint32_t i = 0; i < links->count; i++) {
		const struct sched_peer *peer = sched_peer_of(links->conns[i]);

		require(sched_peer_is_lost(peer) && !peer->waiting && !peer->num_fresh);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct script script = { data, data + size };
	long allocations = live_allocations();
	uint8_t choice = take_byte(&script);

	sched_reduce_init();
	recycle_large_blocks();
	open_endpoint(&script, choice);
	while (script.next < script.end && spent < ALLOWANCE)
		act(&script);

	for (enum role role = 0; role < ROLES; role++)
		tally.rejected += peers[role]->conn.err == FI_EIO;
	/* An endpoint cannot close during a run, and only runs have gates. */
	user_abort_gated();
	sched_proto_leave(&endpoint);
	sched_proto_has_left(&endpoint);
	if (choice & 8)
		lose_peers();
	sched_proto_close(&endpoint);
	fail_allocation(0, false);

	require(user_is_idle());
	require(live_allocations() == allocations);
	require(!mock_open_descriptors());
	return 0;
}
