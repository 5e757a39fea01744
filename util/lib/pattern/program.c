/*
 * Both ranks of a route cut it into the same messages, from the lengths alone.  Small
 * blocks are merged into batches, and each large one is a message or a read of its own.
 * Each rank then decides for itself whether its side of a batch has to be packed.
 */
#include "util/lib/pattern/program.h"

/* From here on, two more copies cost more than one more message. */
#define LARGE_BLOCK ((size_t)16 * 1024)
/* The stages of a route stay in the cache while they are packed, sent and unpacked. */
#define BATCH_LEN ((size_t)64 * 1024)
#define STAGES 4
#define MAX_IOVECS 4
/* Below this, packing is quicker than iovecs. */
#define MIN_IOVEC_BATCH ((size_t)1024)

enum {
	TAG_READY,
	TAG_READ,
	TAG_DATA
};

struct stage {
	char *buffer;
	uint32_t freed_by; /* the command after which it may be filled again */
};

/* The state of one route's compilation. */
struct cutter {
	struct program *program;
	struct script *script;
	uint32_t peer;
	enum side side;
	uint64_t tag;
	size_t small_bytes;
	struct batch batch; /* the one being filled */
	struct stage stages[STAGES];
	size_t num_staged;
	uint32_t last_send;
};

static int pack_call(struct fi_context *command, void *batch)
{
	(void)command;
	batch_pack(batch);
	return 0;
}

static int unpack_call(struct fi_context *command, void *batch)
{
	(void)command;
	batch_unpack(batch);
	return 0;
}

static uint32_t add_message(struct cutter *cutter, const struct iovec *iov, size_t count)
{
	if (cutter->side == TO)
		return script_recvv(cutter->script, cutter->peer, cutter->tag++, iov, count);
	cutter->program->sends++;
	return script_sendv(cutter->script, cutter->peer, cutter->tag++, iov, count, 0);
}

/* Moves the batch with no packing, if it is in few enough parts. */
static bool add_in_place(struct cutter *cutter)
{
	size_t limit = MIN(cutter->script->team->iov_limit, MAX_IOVECS);
	struct iovec iov[MAX_IOVECS];
	size_t count = 0;

	if (cutter->batch.len < MIN_IOVEC_BATCH)
		limit = 1;
	vec_for_each (const struct blocks, part, &cutter->batch.parts) {
		if (part->count > limit - count)
			return false;
		for (size_t i = 0; i < part->count; i++)
			iov[count++] = (struct iovec){ part->at + i * part->stride, part->len };
	}
	add_message(cutter, iov, count);
	return true;
}

/* Hands the cutter's batch to a list of the program, with the stage's buffer. */
static struct batch *keep_batch(struct cutter *cutter, struct batch **list, struct stage *stage)
{
	struct batch *batch = malloc(sizeof(*batch));

	if (!batch)
		return NULL;
	*batch = cutter->batch;
	cutter->batch = (struct batch){ 0 };
	batch->next = *list;
	*list = batch;
	if (!stage->buffer) {
		*stage = (struct stage){ malloc(MIN(cutter->small_bytes, BATCH_LEN)), SCRIPT_NONE };
		batch->owns_stage = true;
	}
	batch->stage = stage->buffer;
	return batch->stage ? batch : NULL;
}

static bool add_staged(struct cutter *cutter)
{
	struct program *program = cutter->program;
	struct script *script = cutter->script;
	struct stage *stage = &cutter->stages[cutter->num_staged % STAGES];
	bool sends = cutter->side == FROM;
	bool piped = sends ? cutter->num_staged > 0 : cutter->small_bytes > BATCH_LEN;
	struct batch **unpiped = sends ? &program->pack_first : &program->unpack_last;
	struct batch *batch = keep_batch(cutter, piped ? &program->piped : unpiped, stage);
	uint32_t message;

	if (!batch)
		return false;
	cutter->num_staged++;
	message = add_message(cutter, &(struct iovec){ batch->stage, batch->len }, 1);
	if (sends && piped) {
		uint32_t pack = script_call(script, pack_call, batch);

		script_edge(script, stage->freed_by, pack, 0);
		script_edge(script, cutter->last_send, pack, FI_SCHED_EDGE_STARTED);
		script_edge(script, pack, message, 0);
	}
	if (sends) {
		stage->freed_by = cutter->last_send = message;
	} else if (piped) {
		script_edge(script, stage->freed_by, message, 0);
		stage->freed_by =
			script_edge(script, message, script_call(script, unpack_call, batch), 0);
	}
	return true;
}

static bool flush(struct cutter *cutter)
{
	bool ok = !cutter->batch.len || add_in_place(cutter) || add_staged(cutter);

	cutter->batch.len = cutter->batch.parts.len = 0;
	return ok;
}

static bool add_small(struct cutter *cutter, const struct blocks *blocks)
{
	for (size_t done = 0; done < blocks->count;) {
		struct blocks part = *blocks;

		part.at += done * part.stride;
		part.count = MIN(part.count - done, (BATCH_LEN - cutter->batch.len) / part.len);
		if (part.count ? !batch_add(&cutter->batch, part) : !flush(cutter))
			return false;
		done += part.count;
	}
	return !cutter->script->err;
}

static void add_large(struct cutter *cutter, const struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->count && !cutter->script->err; i++)
		add_message(cutter, &(struct iovec){ blocks->at + i * blocks->stride, blocks->len },
			    1);
}

/* The source says that its data is ready, and the reader that it has been read. */
static void add_reads(struct cutter *cutter, const struct route *route)
{
	struct script *script = cutter->script;
	uint32_t ready, done;

	if (cutter->side == FROM) {
		script_send(script, cutter->peer, TAG_READY, NULL, 0);
		script_recv(script, cutter->peer, TAG_READ, NULL, 0);
		return;
	}
	ready = script_recv(script, cutter->peer, TAG_READY, NULL, 0);
	done = script_send(script, cutter->peer, TAG_READ, NULL, 0);
	for (const struct move *move = route->moves; move < route->moves + route->count; move++) {
		for (size_t i = 0; move->read && i < move->mine.count; i++) {
			struct fi_rma_iov remote = { move->addr + i * move->piece.ends[FROM].stride,
						     move->mine.len, move->key };
			uint32_t read = script_read(script, cutter->peer,
						    move->mine.at + i * move->mine.stride, &remote);

			script_edge(script, script_edge(script, ready, read, 0), done, 0);
			cutter->program->reads++;
		}
	}
}

static bool add_route(struct program *program, const struct route *route)
{
	const struct move *end = route->moves + route->count;
	struct cutter cutter = { .program = program,
				 .script = &program->script,
				 .peer = route->moves->peer,
				 .side = route->moves->side,
				 .tag = TAG_DATA };
	bool ok = true, reads = false;

	for (const struct move *move = route->moves; move < end; move++) {
		if (move->mine.len < LARGE_BLOCK)
			cutter.small_bytes += move->mine.len * move->mine.count;
	}
	for (const struct move *move = route->moves; ok && move < end; move++) {
		if (move->read)
			reads = true;
		else if (move->mine.len < LARGE_BLOCK)
			ok = add_small(&cutter, &move->mine);
		else
			add_large(&cutter, &move->mine);
	}
	ok = ok && flush(&cutter);
	if (reads)
		add_reads(&cutter, route);
	vec_free(&cutter.batch.parts);
	return ok;
}

int program_add_copies(struct program *program, struct team *team, const struct vec *moves)
{
	const struct move *sources = moves->data;

	/* This rank is the nearest to itself, so the sources of these copies lead the moves. */
	vec_for_each (const struct move, move, moves) {
		struct own_copy *copy;

		if (move->side == FROM || move->peer != team->rank)
			continue;
		copy = vec_grow(&program->copies, sizeof(*copy));
		if (!copy)
			return team_no_memory(team);
		*copy = (struct own_copy){ move->mine, sources++->mine };
	}
	return 0;
}

int program_build(struct program *program, struct team *team, const struct vec *moves,
		  struct counter *counter)
{
	struct script *script = &program->script;
	struct route route = { 0 };
	int ret;

	script->team = team;
	while (!script->err && moves_next_route(moves, &route)) {
		if (route.moves->peer != team->rank && !add_route(program, &route) && !script->err)
			script->err = -FI_ENOMEM;
	}
	ret = script_finish(script, counter);
	program->sched = script->sched;
	return ret ? ret : program_add_copies(program, team, moves);
}

static void free_batches(struct batch *batch)
{
	while (batch) {
		struct batch *next = batch->next;

		if (batch->owns_stage)
			free(batch->stage);
		vec_free(&batch->parts);
		free(batch);
		batch = next;
	}
}

void program_close(struct program *program)
{
	if (program->plan)
		fisched_plan_close(program->plan);
	script_close(&program->script);
	free_batches(program->pack_first);
	free_batches(program->unpack_last);
	free_batches(program->piped);
	vec_free(&program->copies);
	*program = (struct program){ 0 };
}
