/* Writes a rank's events as its block of fi_sched_goal(5), version 2. */
#include <errno.h>
#include <inttypes.h>

#include "util/lib/base/map.h"
#include "util/mpi/record/events.h"

/* An offset has a limit, so the address space is cut into buffers. */
#define OFFSET_BITS 36

struct block {
	FILE *out;
	uint64_t operations;
	uint64_t last;	   /* in the program's order */
	bool last_is_open; /* it is a transfer, which the next need not wait for */
	bool last_is_awaited;
	bool is_in_line; /* of a communicator */
};

/* The transfers so far, by their ends and tag. */
static struct map turns;

static uint64_t take_turn(const struct event *event)
{
	const uint64_t key[] = { event->comm, (uint64_t)event->peer << 32 | event->tag,
				 event->kind };
	uint64_t *count = map_value(&turns, key, uint64_t);

	if (count)
		return (*count)++;
	recorder_fail(ENOMEM);
	return 0;
}

void block_skip_transfer(const struct event *event)
{
	take_turn(event);
}

static void write_location(const char *keyword, struct location at, FILE *out)
{
	if (at.gapped)
		fprintf(out, " %s g%" PRIx64 "+%" PRIu64, keyword, at.gapped, at.offset);
	else
		fprintf(out, " %s m%" PRIx64 "+%" PRIu64, keyword, at.offset >> OFFSET_BITS,
			at.offset & ((UINT64_C(1) << OFFSET_BITS) - 1));
}

static void write_transfer(const struct event *event, FILE *out)
{
	uint64_t turn = event->is_apart ? event->turn : recorder.needs_turns ? take_turn(event) : 0;

	if (event->mode == LOST) {
		fputs("calc 0", out);
		return;
	}
	fprintf(out,
		event->kind == EVENT_SEND ? "send %" PRIu64 "b to %u tag %u" :
					    "recv %" PRIu64 "b from %u tag %u",
		event->len, event->peer, event->tag);
	if (event->comm)
		fprintf(out, " comm c%" PRIx64, event->comm);
	if (event->is_apart)
		fprintf(out, " call %" PRIu64, event->call);
	if (turn)
		fprintf(out, " turn %" PRIu64, turn);
	if (!event->is_apart && event->len)
		write_location("buf", event->at, out);
	if (event->mode == BUFFERED || event->mode == SYNCHRONOUS)
		fputs(event->mode == BUFFERED ? " buffered" : " synchronous", out);
	fprintf(out, " at %u", event->site);
}

static void write_edge(uint64_t after, uint64_t before, bool is_on_start, FILE *out)
{
	fprintf(out, "l%" PRIu64 " %srequires l%" PRIu64 "\n", after, is_on_start ? "i" : "",
		before);
}

static void write_operation(struct block *block, const struct event *event)
{
	fprintf(block->out, "l%" PRIu64 ": ", ++block->operations);
	if (event->kind >= EVENT_SEND) {
		write_transfer(event, block->out);
	} else if (event->kind == EVENT_WRITE) {
		fprintf(block->out, "write %" PRIu64 "b", event->len);
		write_location("to", event->at, block->out);
	} else {
		fprintf(block->out, "calc %" PRIu64, event->len);
	}
	fputc('\n', block->out);
	if (event->is_apart)
		return;
	if (block->last && !block->last_is_awaited)
		write_edge(block->operations, block->last, block->last_is_open, block->out);
	block->last = block->operations;
	block->last_is_open = event->kind >= EVENT_SEND;
	block->last_is_awaited = false;
}

static void write_event(void *arg, const struct event *event)
{
	struct block *block = arg;

	if (block->is_in_line && event->kind != EVENT_MEMBERS)
		fputc('\n', block->out);
	block->is_in_line = event->kind >= EVENT_COMM;
	switch (event->kind) {
	case EVENT_AWAIT:
		write_edge(block->operations + 1, event->before, false, block->out);
		block->last_is_awaited |= event->before == block->last;
		break;
	case EVENT_EDGE:
		write_edge(event->after, event->before, event->is_on_start, block->out);
		break;
	case EVENT_COMM:
		fprintf(block->out, "comm c%" PRIx64, event->comm);
		break;
	case EVENT_MEMBERS:
		fprintf(block->out, " %" PRIu64, event->before);
		if (event->after > event->before)
			fprintf(block->out, "-%" PRIu64, event->after);
		break;
	default:
		write_operation(block, event);
	}
}

void block_write(FILE *out)
{
	struct block block = { .out = out };

	fprintf(out, "\nrank %d {\n", recorder.rank);
	sites_write(out);
	events_replay(write_event, &block);
	fputs(block.is_in_line ? "\n}\n" : "}\n", out);
}
