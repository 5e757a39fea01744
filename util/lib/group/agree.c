#include "util/lib/group/agree.h"

#include <stdarg.h>
#include <stdio.h>

bool agree_note(struct agreement *agreement, int err, uint32_t rank, const char *format, ...)
{
	struct fault *fault = &agreement->fault;
	va_list args;

	if (err < 0 && !fault->err) {
		*fault = (struct fault){ .err = err, .rank = rank };
		va_start(args, format);
		vsnprintf(fault->text, sizeof(fault->text), format, args);
		va_end(args);
	}
	return !fault->err;
}

bool agree_move(struct agreement *agreement, bool sends, uint32_t rank, void *data, size_t len)
{
	bool *lost = agreement->lost ? &agreement->lost[rank] : &(bool){ false };
	int ret;

	if (*lost)
		return false;
	ret = channel_move(&agreement->channel, sends, rank, data, len);
	agree_note(agreement, ret, rank, "cannot %s rank %u: %s", sends ? "send to" : "hear from",
		   rank, fi_strerror(-ret));
	*lost = ret;
	return !ret;
}

static bool hear_fault(struct agreement *agreement, uint32_t rank, struct fault *fault)
{
	if (!agree_move(agreement, false, rank, fault, sizeof(*fault)))
		return false;
	fault->text[sizeof(fault->text) - 1] = '\0';
	return fault->err < 0;
}

int agree(struct agreement *agreement)
{
	const struct group *group = agreement->channel.group;
	struct agree_node node = agree_node(group, agreement->fan_out);
	uint32_t end = node.first_child + node.num_children;
	struct fault *fault = &agreement->fault;
	struct fault other, verdict;

	for (uint32_t child = node.first_child; child < end; child++) {
		if (hear_fault(agreement, child, &other) &&
		    (!fault->err || other.rank < fault->rank))
			*fault = other;
	}
	if (group->rank) {
		agree_move(agreement, true, node.parent, fault, sizeof(*fault));
		if (hear_fault(agreement, node.parent, &other))
			*fault = other;
	}
	verdict = *fault;
	for (uint32_t child = node.first_child; child < end; child++) {
		/* A rank that was only late would wait for this. */
		if (agreement->lost)
			agreement->lost[child] = false;
		agree_move(agreement, true, child, &verdict, sizeof(verdict));
	}
	return verdict.err;
}
