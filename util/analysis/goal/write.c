/* Writes the format of fi_sched_goal(5). */
#include <inttypes.h>

#include "util/analysis/goal/goal.h"
#include "util/analysis/job/recording.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct writer {
	const struct fisched_job *job;
	FILE *out;
	uint32_t flags;
	uint32_t first_op;
	uint32_t *labelled; /* by name, the first operation of the rank with that label, plus 1 */
	uint64_t base;	    /* the rank's Nth operation is lN plus this, for want of a label */
	struct table tags;  /* if there are any, each is written as its id */
};

const char *goal_keyword(enum fisched_op_kind kind)
{
	static const char *const keywords[] = {
		[FISCHED_NOOP] = "calc", [FISCHED_SEND] = "send",     [FISCHED_RECV] = "recv",
		[FISCHED_COPY] = "copy", [FISCHED_REDUCE] = "reduce", [FISCHED_CALC] = "calc",
	};

	return keywords[kind];
}

static char *format_place(const struct fisched_job *job, const char *keyword,
			  struct fisched_place place, char *text)
{
	if (!place.buffer)
		return text;
	return text + sprintf(text, " %s %s+%" PRId64, keyword, job_buffer_name(job, place.buffer),
			      place.offset);
}

static char *format_transfer(const struct fisched_op *op, uint64_t tag, char *text)
{
	text += sprintf(text, " %" PRIu64 "b %s %d tag ", op->len,
			op->kind == FISCHED_SEND ? "to" : "from", (int)op->peer);
	if (op->flags & FISCHED_OP_ANY_TAG)
		return stpcpy(text, "-1");
	return text + sprintf(text, "%" PRIu64, tag);
}

static void format_op(const struct fisched_job *job, uint32_t index, uint32_t flags, uint64_t tag,
		      char *text)
{
	const struct job_op *entry = &job->ops[index];
	const struct fisched_op *op = &entry->op;
	bool buffers = !(flags & FISCHED_GOAL_PLAIN) && (op->src.buffer || op->dst.buffer);
	bool moves = buffers && op->src.buffer && op->dst.buffer;

	text = stpcpy(text, is_transfer(op) || moves ? goal_keyword(op->kind) : "calc");
	if (is_transfer(op)) {
		text = format_transfer(op, tag, text);
	} else if (moves) {
		text += sprintf(text, " %" PRIu64 "b", op->len);
		text = format_place(job, "to", op->dst, format_place(job, "from", op->src, text));
	} else {
		text += sprintf(text, " %" PRIu64, op->kind == FISCHED_CALC ? op->len : 0);
		buffers = false;
	}
	if (entry->cpu)
		text += sprintf(text, " cpu %u", entry->cpu);
	if (entry->nic)
		text += sprintf(text, " nic %u", entry->nic);
	if (!buffers)
		return;
	if (is_transfer(op))
		text = format_place(job, "buf", op->src.buffer ? op->src : op->dst, text);
	if (has_reduction(op))
		text += sprintf(text, " op %s %s", reduce_op_name(op->op),
				datatype_name(op->datatype));
	format_place(job, "with", op->left, text);
}

void goal_format_op(const struct fisched_job *job, uint32_t index, char *text)
{
	const struct fisched_op *op = &job->ops[index].op;

	if (is_write(op))
		format_place(job, "to", op->dst,
			     text + sprintf(text, "write %" PRIu64 "b", op->len));
	else
		format_op(job, index, 0, is_transfer(op) ? job_channel(job, index).tag : 0, text);
}

static void write_label(const struct writer *w, uint32_t op)
{
	uint32_t label = w->job->ops[op].label;

	if (label && w->labelled[label] == op + 1)
		fputs(table_key(&w->job->names, label), w->out);
	else
		fprintf(w->out, "l%" PRIu64, w->base + op - w->first_op + 1);
}

/* LogGOPSim takes only identifiers, and not the words that can start a statement. */
static bool is_plain_label(const char *text)
{
	static const char *const keywords[] = { "send", "recv", "calc", "rank", "num_ranks" };

	for (size_t i = 0; i < countof(keywords); i++) {
		if (!strcmp(text, keywords[i]))
			return false;
	}
	return strspn(text, LETTERS) && !text[strspn(text, LETTERS "0123456789_")];
}

/* Labels that are made up start above any that looks like them. */
static void choose_labels(struct writer *w, uint32_t end)
{
	w->base = 0;
	for (uint32_t i = w->first_op; i < end; i++) {
		uint32_t label = w->job->ops[i].label;
		const char *text = table_key(&w->job->names, label);
		uint64_t number = *text == 'l' || *text == 'L' ? strtoull(text + 1, NULL, 10) : 0;

		if (w->labelled[label] <= w->first_op &&
		    (!(w->flags & FISCHED_GOAL_PLAIN) || is_plain_label(text)))
			w->labelled[label] = i + 1;
		if (number > w->base && number < INT64_MAX)
			w->base = number;
	}
}

static void write_block(struct writer *w, uint32_t rank)
{
	uint32_t end = w->job->first_op[rank + 1];
	char text[GOAL_MAX_STATEMENT];

	w->first_op = w->job->first_op[rank];
	choose_labels(w, end);
	fprintf(w->out, "\nrank %u {\n", rank);
	for (uint32_t i = w->first_op; i < end; i++) {
		uint64_t tag = w->job->ops[i].op.tag;

		if (w->tags.count)
			tag = table_find(&w->tags, &tag, sizeof(tag));
		format_op(w->job, i, w->flags, tag, text);
		write_label(w, i);
		fprintf(w->out, ": %s\n", text);
	}
	for (uint32_t i = w->first_op; i < end; i++) {
		job_foreach (arc, &w->job->preds, i) {
			/* Plain GOAL has no other way to go on before a send is matched. */
			bool is_on_start =
				arc->started || w->job->ops[arc->op].mode == SEND_BUFFERED;

			write_label(w, i);
			fputs(is_on_start ? " irequires " : " requires ", w->out);
			write_label(w, arc->op);
			fputc('\n', w->out);
		}
	}
	fputs("}\n", w->out);
}

/* The format has no word for a user's function, and reads two tags as wildcards. */
static bool can_be_written(const struct fisched_op *op, uint32_t flags)
{
	return op->tag != UINT32_MAX && op->tag != UINT64_MAX &&
	       (!(op->flags & FISCHED_OP_USER) || (flags & FISCHED_GOAL_PLAIN));
}

/* LogGOPSim keeps 32 bits of a tag. */
static int shorten_tags(struct writer *w)
{
	bool is_needed = false;
	int ret = 0;

	for (uint32_t i = 0; i < w->job->num_ops; i++)
		is_needed |= w->job->ops[i].op.tag > UINT32_MAX;
	for (uint32_t i = 0; is_needed && ret >= 0 && i < w->job->num_ops; i++)
		ret = table_add(&w->tags, &w->job->ops[i].op.tag, sizeof(uint64_t));
	return ret;
}

int fisched_goal_write(const struct fisched_job *job, uint32_t flags, FILE *out)
{
	struct writer w = { .job = job, .out = out, .flags = flags };

	if (flags & ~FISCHED_GOAL_PLAIN)
		return -FI_EINVAL;
	if (job->recording && !(flags & FISCHED_GOAL_PLAIN))
		return -FI_EOPNOTSUPP;
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (!can_be_written(&job->ops[i].op, flags))
			return -FI_EOPNOTSUPP;
	}
	if ((flags & FISCHED_GOAL_PLAIN && shorten_tags(&w) < 0) ||
	    !array_new(w.labelled, job->names.count)) {
		table_free(&w.tags);
		return -FI_ENOMEM;
	}
	fprintf(out, "num_ranks %u\n", job->num_ranks);
	for (uint32_t rank = 0; rank < job->num_ranks && !ferror(out); rank++)
		write_block(&w, rank);
	free(w.labelled);
	table_free(&w.tags);
	return fflush(out) || ferror(out) ? -FI_EIO : 0;
}
