/* Commands that stay in this process: no-op, copy and reduce. */
#include <sys/param.h>

#include "base/log.h"
#include "base/stream.h"
#include "engine/schedule.h"
#include "reduce/reduce.h"

/* Anything longer is done in steps between polls, so that it holds nothing else up. */
#define AT_ONCE ((size_t)16 * 1024)

struct chore {
	struct sched_command command;
	struct sched_list entry;
	size_t total;
	size_t done;
	/* A reduction is one block, with dst as its output and src as its left operand. */
	struct fi_sched_strided copy;
	const char *right;
	sched_reduce_fn kernel;
	bool is_floating;
	bool has_layout;
	struct sched_buffer to, from; /* in place of `copy`, if either has one */
};

static void start_noop(struct sched_command *command)
{
	sched_command_done(command, 0);
}

int sched_prepare_noop(struct sched_port *port, void *context)
{
	static const struct sched_kind kind = { .name = "no-op",
						.size = sizeof(struct sched_command),
						.start = start_noop };
	struct sched_command *command;

	return sched_command_prepare(port, context, &kind, false, &command);
}

static void copy_blocks(const struct fi_sched_strided *copy, size_t offset, size_t size)
{
	ptrdiff_t block = (ptrdiff_t)(offset / copy->len);

	for (offset %= copy->len; size; offset = 0, block++) {
		char *to = (char *)copy->dst + block * copy->dst_stride + offset;
		const char *from = (const char *)copy->src + block * copy->src_stride + offset;
		size_t step = MIN(size, copy->len - offset);

		if (to != from && copy->len >= SCHED_STREAM_FROM)
			sched_stream_copy(to, from, step);
		else if (to != from)
			sched_copy(to, from, step);
		size -= step;
	}
}

static void reduce(const struct chore *chore, size_t at, size_t size)
{
	const struct sched_fp_mode *mode = &chore->command.schedule->fp_mode;
	bool switches = chore->is_floating && sched_fp_mode_is_foreign(mode);
	fenv_t own;

	if (switches)
		sched_fp_mode_enter(mode, &own);
	chore->kernel((char *)chore->copy.dst + at, (const char *)chore->copy.src + at,
		      chore->right + at, size);
	if (switches)
		fesetenv(&own);
}

static void work(struct chore *chore)
{
	/* A frame's worth, so that a copy keeps pace with a send of the same cached bytes. */
	size_t step = sched_links_frame_size(&chore->command.schedule->port->proto.links);
	size_t size = MIN(chore->total - chore->done, step);
	size_t at = chore->done;

	if (size && chore->kernel)
		reduce(chore, at, size);
	else if (size && chore->has_layout)
		sched_buffer_copy(&chore->to, &chore->from, at, size);
	else if (size)
		copy_blocks(&chore->copy, at, size);
	chore->done += size;
	if (chore->done == chore->total) {
		sched_list_remove(&chore->entry);
		sched_command_done(&chore->command, 0);
	}
}

SCHED_NOINLINE bool sched_do_chore(struct sched_engine *engine)
{
	work(sched_list_first(&engine->chores, struct chore, entry));
	return true;
}

static void start_chore(struct sched_command *command)
{
	struct chore *chore = container_of(command, struct chore, command);

	chore->done = 0;
	if (chore->total <= AT_ONCE)
		work(chore);
	else
		sched_list_append(&command->schedule->port->engine->chores, &chore->entry);
}

static void abort_chore(struct sched_command *command, bool spread)
{
	(void)spread;
	sched_list_remove(&container_of(command, struct chore, command)->entry);
	sched_command_done(command, FI_ECANCELED);
}

/* From the lowest block to the highest, gaps included. */
static void add_blocks(struct sched_summary *summary, const struct chore *chore, const void *first,
		       ptrdiff_t stride, enum sched_access access)
{
	uintptr_t start = (uintptr_t)first;
	uintptr_t last = start + (chore->copy.count - 1) * (uintptr_t)stride;

	if (first && chore->total)
		summary->spans[summary->num_spans++] =
			(struct sched_span){ MIN(start, last), MAX(start, last) + chore->copy.len,
					     access };
}

static void summarize_chore(const struct sched_command *command, struct sched_summary *summary)
{
	const struct chore *chore = container_of(command, struct chore, command);

	summary->len = chore->total;
	summary->moved = chore->done;
	if (chore->has_layout) {
		sched_summary_add(summary, &chore->to, SCHED_WRITES);
		sched_summary_add(summary, &chore->from, SCHED_READS);
		return;
	}
	add_blocks(summary, chore, chore->copy.dst, chore->copy.dst_stride, SCHED_WRITES);
	add_blocks(summary, chore, chore->copy.src, chore->copy.src_stride, SCHED_READS);
	add_blocks(summary, chore, chore->right, 0, SCHED_READS);
}

#define CHORE_KIND(text)                                                            \
	{                                                                           \
		.name = (text), .size = sizeof(struct chore), .start = start_chore, \
		.abort = abort_chore, .summarize = summarize_chore                  \
	}

static const struct sched_kind copy_kind = CHORE_KIND("copy");
static const struct sched_kind reduce_kind = CHORE_KIND("reduce");

/* Gives a chore whose memory is still to be filled in. */
static int prepare_chore(struct sched_port *port, void *context, const struct sched_kind *kind,
			 bool missing, struct sched_load load, struct chore **out)
{
	struct sched_command *command;
	struct chore *chore;
	int ret = sched_command_prepare(port, context, kind, missing && load.bytes, &command);

	if (ret)
		return ret;
	sched_command_set_load(command, load);
	*out = chore = container_of(command, struct chore, command);
	sched_list_init(&chore->entry);
	chore->total = load.bytes;
	chore->has_layout = false;
	return 0;
}

static int check_overlap(const void *out, const void *in, size_t len)
{
	uintptr_t a = (uintptr_t)out, b = (uintptr_t)in;

	if (out && in && a != b && MAX(a, b) - MIN(a, b) < len)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the output overlaps an input, and is not equal to it");
	return 0;
}

static int check_blocks(const struct fi_sched_strided *copy, size_t *total)
{
	if (__builtin_mul_overflow(copy->len, copy->count, total) || *total > SCHED_MAX_MSG_SIZE)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "%zu blocks of %zu bytes cannot lie in memory", copy->count,
				    copy->len);
	/* Of strided blocks, only the first are compared. */
	return *total ? check_overlap(copy->dst, copy->src, copy->len) : 0;
}

int sched_prepare_copy(struct sched_port *port, void *context, const struct fi_sched_strided *copy)
{
	struct sched_load load = { 0 };
	struct chore *chore;
	int ret = check_blocks(copy, &load.bytes);

	if (!ret)
		ret = prepare_chore(port, context, &copy_kind, !copy->dst || !copy->src, load,
				    &chore);
	if (!ret)
		chore->copy = *copy;
	return ret;
}

int sched_prepare_copy_region(struct sched_port *port, void *context,
			      const struct fi_sched_region *dst, const struct fi_sched_region *src)
{
	struct sched_load load = { src->len, { dst->layout, src->layout } };
	struct sched_buffer to, from;
	struct chore *chore;
	int ret = sched_buffers_for_copy(&to, &from, dst, src);

	if (!ret)
		ret = check_overlap(to.iov[0].iov_base, from.iov[0].iov_base, from.len);
	if (!ret)
		ret = prepare_chore(port, context, &copy_kind, to.missing || from.missing, load,
				    &chore);
	if (ret)
		return ret;
	chore->copy = (struct fi_sched_strided){
		.dst = to.iov[0].iov_base, .src = from.iov[0].iov_base, .len = from.len, .count = 1
	};
	if (to.has_layout || from.has_layout) {
		chore->has_layout = true;
		chore->to = to;
		chore->from = from;
	}
	return 0;
}

int sched_prepare_reduce(struct sched_port *port, void *context, void *out, const void *left,
			 const void *right, size_t len, unsigned int datatype, unsigned int op)
{
	struct fi_sched_strided block = { .dst = out, .src = left, .len = len, .count = 1 };
	struct sched_load load = { 0 };
	struct chore *chore;
	int ret = check_blocks(&block, &load.bytes);

	if (!ret)
		ret = check_overlap(out, right, len);
	if (!ret)
		ret = prepare_chore(port, context, &reduce_kind, !out || !left || !right, load,
				    &chore);
	if (ret)
		return ret;
	chore->copy = block;
	chore->right = right;
	chore->kernel = sched_reduce_kernel(datatype, op);
	chore->is_floating = sched_reduce_is_floating(datatype);
	return 0;
}
