/* The LogGOPS parameters of the MPI library's messages, between rank 0 and one other. */
#include <sys/param.h>

#include <fisched/goal.h>

#include "util/tools/tune/trial.h"

#define ROUNDS 9
#define BURST 32
#define LARGE (1 << 20)
/* A send that is not over by then waits for its receive. */
#define EAGER_PATIENCE 2e-3

enum tag {
	DATA,
	SIGNAL
};

/* Rank 0 leads, and only its results count. */
struct pair {
	int peer;
	bool leads;
};

static void send_to(struct pair pair, int len, enum tag tag)
{
	MPI_Send(world.in, len, MPI_BYTE, pair.peer, tag, MPI_COMM_WORLD);
}

static void receive(struct pair pair, int len, enum tag tag)
{
	MPI_Recv(world.out, len, MPI_BYTE, pair.peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* In nanoseconds. */
struct echo {
	double trip;	/* one way */
	double sending; /* in the leader's send */
};

/* The leader sends a burst, and the other answers with one such message. */
static struct echo time_echo(struct pair pair, int len, int burst)
{
	double trips[ROUNDS], sends[ROUNDS];
	int repeats = len < LARGE / 64 ? 100 : 4;

	for (int round = 0; round < ROUNDS; round++) {
		trips[round] = sends[round] = 0;
		for (int i = 0; i < repeats; i++) {
			double start;

			memset(world.in, i, len);
			start = seconds_now();
			for (int n = 0; n < burst; n++)
				(pair.leads ? send_to : receive)(pair, len, DATA);
			sends[round] += seconds_now() - start;
			(pair.leads ? receive : send_to)(pair, len, DATA);
			trips[round] += seconds_now() - start;
		}
	}
	return (struct echo){ median(trips, ROUNDS) / repeats / 2 * 1e9,
			      median(sends, ROUNDS) / repeats * 1e9 };
}

/* Both get the answer. */
static bool is_eager(struct pair pair, int len)
{
	MPI_Request request;
	int is_done = false;

	if (!pair.leads) {
		MPI_Recv(&is_done, 1, MPI_INT, pair.peer, SIGNAL, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
		receive(pair, len, DATA);
		return is_done;
	}
	MPI_Isend(world.in, len, MPI_BYTE, pair.peer, DATA, MPI_COMM_WORLD, &request);
	for (double start = seconds_now(); !is_done && seconds_now() - start < EAGER_PATIENCE;)
		MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
	MPI_Send(&is_done, 1, MPI_INT, pair.peer, SIGNAL, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return is_done;
}

static int find_eager_limit(struct pair pair)
{
	int low = 0, high = LARGE;

	while (high - low > MAX(1, low / 16)) {
		int middle = low + (high - low) / 2;
		bool fits = is_eager(pair, middle);

		/* A peer that was away for a moment may have held it up. */
		if (fits || is_eager(pair, middle))
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* A message takes 2o + L + (s - 1) max(G, O). */
static struct fisched_loggops measure(int other)
{
	struct pair pair = { world.rank ? 0 : other, !world.rank };
	struct fisched_loggops model = { 0 };
	struct echo small, eager;

	if (world.rank && world.rank != other)
		return model;
	small = time_echo(pair, 1, 1);
	model.overhead = MIN(small.sending, small.trip / 2);
	model.latency = small.trip - 2 * model.overhead;
	model.gap = MAX(0, 2 * (time_echo(pair, 1, BURST).trip - small.trip) / (BURST - 1));
	model.gap_per_byte = MAX(0, time_echo(pair, LARGE, 1).trip - small.trip) / LARGE;
	model.eager_limit = find_eager_limit(pair);
	eager = time_echo(pair, (int)model.eager_limit, 1);
	model.overhead_per_byte = MIN(model.gap_per_byte, MAX(0, eager.sending - small.sending) /
								  (double)(model.eager_limit + 1));
	return model;
}

/* The lowest other rank on the host of rank 0, and the lowest elsewhere; or the job's size. */
static void find_peers(int peers[2])
{
	int first = world.rank;
	MPI_Comm host;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Bcast(&first, 1, MPI_INT, 0, host);
	MPI_Comm_free(&host);
	peers[0] = world.rank && !first ? world.rank : world.size;
	peers[1] = first ? world.rank : world.size;
	MPI_Allreduce(MPI_IN_PLACE, peers, 2, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
}

void machine_describe(char *text, size_t room)
{
	struct fisched_loggops m;
	int peers[2], len = 0;

	find_peers(peers);
	if (peers[1] < world.size) {
		m = measure(peers[1]);
		len = snprintf(text, room, " -L %.0f -o %.0f -g %.0f -G %.3f -O %.3f -S %ju",
			       m.latency, m.overhead, m.gap, m.gap_per_byte, m.overhead_per_byte,
			       (uintmax_t)m.eager_limit);
	}
	if (peers[0] < world.size) {
		m = measure(peers[0]);
		snprintf(text + len, room - len,
			 " --per-host %d --local %.0f,%.0f,%.0f,%.3f,%.3f,%ju", world.per_host,
			 m.latency, m.overhead, m.gap, m.gap_per_byte, m.overhead_per_byte,
			 (uintmax_t)m.eager_limit);
	}
}
