/*
 * Chooses between messages and RMA reads for bulk pieces, by timing both.
 *
 * All ranks run a sample of the pattern together, so the contention is that of a real run,
 * and all decide from the same sums.  Peers on one host and on several are judged apart.
 * Reads, not writes, so that no peer can change a rank's memory after a run has failed.
 */
#include <time.h>

#include "util/lib/base/log.h"
#include "util/lib/pattern/dense.h"
#include "util/lib/pattern/internal.h"

/* A smaller block cannot win back the round trips of a read. */
#define BULK_BLOCK ((size_t)64 * 1024)
/* The sample of each route. */
#define SAMPLE_LEN ((size_t)4 << 20)
#define ROUNDS 3
/* Small samples take long to warm all of a provider's own buffers. */
#define SMALL_SAMPLE ((size_t)1 << 20)
#define SMALL_ROUNDS 10
#define RUNS_PER_ROUND 2
/* Requested keys are this, plus the space and a number, to keep clear of the program's own. */
#define KEY_BASE (1ULL << 63)
#define KEY_TRIES 64

#define CANNOT_READ (1ULL << DENSE_BITS)
#define MUST_READ (2ULL << DENSE_BITS)

/* What a source tells the reader about each of their bulk moves, in order. */
struct window {
	uint64_t addr, key, on_host;
};

static bool is_bulk(const struct move *move)
{
	return move->mine.len >= BULK_BLOCK && move->distance;
}

void one_sided_propose(struct fisched_pattern *pattern, struct tally *tally)
{
	const struct member *member = &pattern->member;

	array_for_each (move, &pattern->moves) {
		if (!is_bulk(move) || move->side != FROM)
			continue;
		move->on_host = fi_sched_query_local(member->group.ep,
						     group_addr(&member->group, move->peer)) == 1;
		tally->sum[move->on_host] += move->mine.len * move->mine.count;
	}
	if (!pattern->one_sided.possible)
		tally->any |= CANNOT_READ;
	if (pattern->one_sided.forced)
		tally->any |= MUST_READ;
}

static int expose(struct fisched_pattern *pattern, const struct move *move, struct window *window)
{
	struct one_sided *self = &pattern->one_sided;
	int ret = -FI_ENOKEY;
	struct fid_mr *mr;

	for (int i = 0; ret == -FI_ENOKEY && i < KEY_TRIES; i++)
		ret = fi_mr_reg(pattern->member.domain, move->mine.at, blocks_span(&move->mine),
				FI_REMOTE_READ, 0,
				KEY_BASE | (uint64_t)pattern->member.group.space << 32 |
					self->next_key++,
				0, &mr, NULL);
	if (ret)
		return ret;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	if (!array_append(&self->regions, mr)) {
		fi_close(&mr->fid);
		return -FI_ENOMEM;
	}
	if (self->mr_mode & FI_MR_ENDPOINT &&
	    ((ret = fi_mr_bind(mr, &pattern->member.group.ep->fid, 0)) || (ret = fi_mr_enable(mr))))
		return ret;
	*window = (struct window){ .key = fi_mr_key(mr), .on_host = move->on_host };
	if (self->mr_mode & FI_MR_VIRT_ADDR)
		window->addr = (uintptr_t)move->mine.at;
	return 0;
}

static int expose_sources(struct fisched_pattern *pattern, struct bag *out)
{
	array_for_each (move, &pattern->moves) {
		struct window window;
		int ret;

		if (!is_bulk(move) || move->side != FROM)
			continue;
		ret = expose(pattern, move, &window);
		if (ret)
			return ret;
		if (!mail_append(out, move->peer, &window, sizeof(window)))
			return -FI_ENOMEM;
	}
	return 0;
}

static void note_windows(const struct route *route, const struct letter *letter)
{
	const struct window *windows = (const void *)letter->bytes.items;
	size_t used = 0;

	for (struct move *move = route->moves; move < route->moves + route->count; move++) {
		if (is_bulk(move) && used < letter->bytes.count / sizeof(*windows)) {
			move->addr = windows[used].addr;
			move->key = windows[used].key;
			move->on_host = windows[used++].on_host;
		}
	}
}

/* Collective.  Clears *usable on all ranks if one could not register its sources. */
static int share_windows(struct fisched_pattern *pattern, bool *usable)
{
	struct bag out = { 0 }, in = { 0 };
	struct route route = { 0 };
	int ret = expose_sources(pattern, &out);
	struct tally tally = { .any = ret ? CANNOT_READ : 0 };

	if (ret && pattern->one_sided.forced)
		member_fail(&pattern->member, ret, "a source could not be registered: %s",
			    fi_strerror(-ret));
	else if (ret)
		fisched_info("no one-sided transfers: %s", fi_strerror(-ret));
	ret = consensus_run(&pattern->consensus, &out, &in, &tally);
	*usable = !tally.any;

	while (moves_next_route(&pattern->moves, &route)) {
		const struct letter *letter = mail_find(&in, route.moves->peer);

		if (letter && route.moves->side == TO)
			note_windows(&route, letter);
	}
	mail_free(&out);
	mail_free(&in);
	return ret;
}

/* The first bulk bytes of each route.  They land in scratch, since a commit writes no array. */
static int take_sample(struct fisched_pattern *pattern, bool on_host, struct moves *sample,
		       char **scratch)
{
	struct route route = { 0 };
	size_t len = 0, offset = 0;

	while (moves_next_route(&pattern->moves, &route)) {
		size_t left = SAMPLE_LEN;

		for (size_t i = 0; i < route.count && left >= BULK_BLOCK; i++) {
			struct move move = route.moves[i];
			struct blocks *blocks = &move.mine;

			if (!is_bulk(&move) || move.on_host != on_host)
				continue;
			blocks->len = MIN(blocks->len, left);
			blocks->count = MIN(blocks->count, left / blocks->len);
			left -= blocks->len * blocks->count;
			if (move.side == TO)
				len += blocks->len * blocks->count;
			if (!array_append(sample, move))
				return member_no_memory(&pattern->member);
		}
	}
	*scratch = malloc(len + 1);
	if (!*scratch)
		return member_no_memory(&pattern->member);
	array_for_each (move, sample) {
		if (move->side == TO) {
			move->mine.at = *scratch + offset;
			move->mine.stride = move->mine.len;
			offset += blocks_span(&move->mine);
		}
	}
	return 0;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* It goes on after a failure, since the other ranks do. */
static uint64_t time_round(struct fisched_pattern *pattern, const struct program *trial,
			   uint64_t *tag)
{
	uint64_t start = now_ns();

	for (int i = 0; i < RUNS_PER_ROUND; i++) {
		int ret = program_start(trial, *tag += MEMBER_TAG_STEP);

		if (!ret)
			ret = counter_wait(&pattern->runs, -1);
		if (ret && !pattern->member.lost) {
			ret = member_report_run(&pattern->member, trial->sched, ret);
			member_fail(&pattern->member, ret, "a trial run failed: %s",
				    fi_strerror(-ret));
		}
	}
	return (now_ns() - start) / RUNS_PER_ROUND;
}

/* Collective.  The sums are the ranks' times for messages and for reads. */
static int measure(struct fisched_pattern *pattern, bool on_host, int rounds, struct tally *times)
{
	struct member *member = &pattern->member;
	struct program trials[2] = { 0 };
	struct moves sample = { 0 };
	char *scratch = NULL;
	bool built = !take_sample(pattern, on_host, &sample, &scratch);
	uint64_t tag = member_run_tag(member);
	int ret;

	for (int reads = 0; built && reads < 2; reads++) {
		array_for_each (move, &sample)
			move->read = reads;
		built = !program_build(&trials[reads], member, &sample, true, &pattern->runs);
	}
	ret = consensus_run(&pattern->consensus, NULL, NULL, NULL);

	/*
	 * The best round leaves out the first contact and the first touch of the scratch.  If
	 * the vote broke down here, other ranks may have begun, and the guards release them.
	 */
	*times = (struct tally){ .sum = { UINT64_MAX, UINT64_MAX } };
	for (int i = 0; built && (!ret || member->lost) && i < 2 * rounds; i++) {
		uint64_t ns = time_round(pattern, &trials[i % 2], &tag);

		times->sum[i % 2] = MIN(times->sum[i % 2], ns);
	}
	if (!ret)
		ret = consensus_run(&pattern->consensus, NULL, NULL, times);

	program_close(&trials[0]);
	program_close(&trials[1]);
	array_free(&sample);
	free(scratch);
	return ret;
}

/* A verdict holds until the bytes that it is about have doubled or halved. */
static bool is_stale(const struct verdict *verdict, uint64_t bytes)
{
	return bytes && (bytes / 2 >= verdict->bytes || bytes <= verdict->bytes / 2);
}

static int judge(struct fisched_pattern *pattern, bool on_host, uint64_t bytes)
{
	struct verdict *verdict = &pattern->one_sided.verdicts[on_host];
	struct tally times;
	int ret;

	if (!is_stale(verdict, bytes))
		return 0;
	ret = measure(pattern, on_host,
		      bytes / pattern->member.group.size <= SMALL_SAMPLE ? SMALL_ROUNDS : ROUNDS,
		      &times);
	if (ret)
		return ret;
	times.sum[0] /= pattern->member.group.size;
	times.sum[1] /= pattern->member.group.size;
	/* So short a trial flatters reads, which need more round trips, by up to a tenth. */
	*verdict = (struct verdict){ bytes, 5 * times.sum[1] < 4 * times.sum[0] };
	pattern->stats.two_sided_ns += times.sum[0];
	pattern->stats.one_sided_ns += times.sum[1];
	return 0;
}

int one_sided_choose(struct fisched_pattern *pattern, const struct tally *tally)
{
	const struct verdict *verdicts = pattern->one_sided.verdicts;
	bool forced = tally->any & MUST_READ;
	bool wanted = false;
	int ret;

	for (int on_host = 0; on_host < 2; on_host++) {
		uint64_t bytes = tally->sum[on_host];

		wanted |= bytes && (forced || verdicts[on_host].reads ||
				    is_stale(&verdicts[on_host], bytes));
	}
	if (!wanted || tally->any & CANNOT_READ)
		return 0;

	ret = share_windows(pattern, &wanted);
	for (int on_host = 0; !ret && wanted && !forced && on_host < 2; on_host++)
		ret = judge(pattern, on_host, tally->sum[on_host]);
	if (ret || !wanted || !(forced || verdicts[0].reads || verdicts[1].reads)) {
		one_sided_reset(pattern);
		return ret;
	}
	array_for_each (move, &pattern->moves)
		move->read = is_bulk(move) && (forced || verdicts[move->on_host].reads);
	return 0;
}

void one_sided_reset(struct fisched_pattern *pattern)
{
	array_for_each (mr, &pattern->one_sided.regions)
		fi_close(&(*mr)->fid);
	array_free(&pattern->one_sided.regions);
	array_for_each (move, &pattern->moves)
		move->read = false;
}
