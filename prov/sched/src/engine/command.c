/* The commands of an endpoint.  They are found by address, so a context's bytes never matter. */
#include "base/log.h"
#include "engine/schedule.h"

static uint64_t hash_of(const void *context)
{
	return sched_hash_of((uintptr_t)context, 0);
}

struct sched_command *sched_command_find(struct sched_port *port, const void *context)
{
	sched_list_for_each (at, sched_hash_bucket(&port->commands, hash_of(context))) {
		struct sched_command *command =
			container_of(at, struct sched_command, by_context.entry);

		if (command->context == context)
			return command;
	}
	return NULL;
}

static void hold_layouts(struct sched_command *command, struct fid_sched_layout *const layouts[2])
{
	for (int i = 0; i < 2; i++) {
		if (sched_likely(layouts[i] == command->load.layouts[i]))
			continue;
		sched_layout_hold(sched_layout_of(layouts[i]));
		sched_layout_release(sched_layout_of(command->load.layouts[i]));
		command->load.layouts[i] = layouts[i];
	}
}

void sched_command_set_load(struct sched_command *command, struct sched_load load)
{
	if (command->schedule)
		command->schedule->bytes += load.bytes - command->load.bytes;
	command->load.bytes = load.bytes;
	hold_layouts(command, load.layouts);
}

void sched_command_release(struct sched_port *port, struct sched_command *command)
{
	hold_layouts(command, (struct fid_sched_layout *[2]){ NULL });
	sched_keep_clear(&command->keep);
	sched_hash_remove(&port->commands, &command->by_context);
	free(command);
}

static void free_command(struct sched_hash_node *node, void *port)
{
	sched_command_release(port, container_of(node, struct sched_command, by_context));
}

void sched_commands_free(struct sched_port *port)
{
	sched_hash_walk(&port->commands, free_command, port);
	sched_hash_free(&port->commands);
}

static int update(struct sched_command *command, const struct sched_kind *kind, bool missing)
{
	struct sched_schedule *schedule = command->schedule;

	if (command->kind != kind)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "command %p is in a schedule, so its kind cannot change from "
				    "%s to %s",
				    (void *)command->context, command->kind->name, kind->name);
	if (schedule->running && sched_command_state(command) != SCHED_WAITING)
		return sched_refuse(FI_LOG_EP_DATA, FI_EBUSY,
				    "command %p has started, and its run has not ended",
				    (void *)command->context);
	if (command->at_once)
		schedule->num_missing += missing - command->missing;
	schedule->updated = true;
	sched_keep_clear(&command->keep);
	return 0;
}

int sched_command_prepare(struct sched_port *port, void *context, const struct sched_kind *kind,
			  bool missing, struct sched_command **command)
{
	struct sched_command *old = sched_command_find(port, context);
	int ret;

	if (!context)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "a command needs a context, and this %s has NULL", kind->name);
	if (old && old->schedule) {
		ret = update(old, kind, missing);
		if (ret)
			return ret;
	}
	if (old && old->kind == kind) {
		*command = old;
	} else {
		*command = calloc(1, kind->size);
		if (!*command)
			return sched_refuse(FI_LOG_EP_DATA, FI_ENOMEM, "no memory for a command");
		if (old)
			sched_command_release(port, old);
		(*command)->kind = kind;
		(*command)->context = context;
		sched_hash_insert(&port->commands, &(*command)->by_context, hash_of(context));
	}
	(*command)->missing = missing;
	return 0;
}

void sched_command_summarize(const struct sched_command *command, struct sched_summary *summary)
{
	memset(summary, 0, offsetof(struct sched_summary, spans));
	if (command->kind->summarize)
		command->kind->summarize(command, summary);
}

void sched_summary_add(struct sched_summary *summary, const struct sched_buffer *buffer,
		       enum sched_access access)
{
	ptrdiff_t low, high;

	/* Whole elements, gaps included. */
	if (buffer->has_layout && !buffer->missing &&
	    sched_layout_bounds(buffer->layout, buffer->skip + buffer->len, &low, &high))
		summary->spans[summary->num_spans++] =
			(struct sched_span){ buffer->base + (uintptr_t)low,
					     buffer->base + (uintptr_t)high, access };
	for (size_t i = 0; i < buffer->count; i++) {
		uintptr_t start = (uintptr_t)buffer->iov[i].iov_base;

		if (start)
			summary->spans[summary->num_spans++] =
				(struct sched_span){ start, start + buffer->iov[i].iov_len,
						     access };
	}
}
