/* Dynamic patterns.  All messages for a rank travel as one letter, each behind its length. */
#include "util/lib/pattern/internal.h"

#define WORD sizeof(uint64_t)

int fisched_pattern_post(struct fisched_pattern *pattern, uint32_t rank, const void *data,
			 size_t len)
{
	struct member *member = &pattern->member;
	size_t words = howmany(len, WORD);
	struct letter *letter;
	uint64_t *record;

	if (member_check_rank(member, rank))
		return -FI_EINVAL;
	if (!data && len)
		return member_fail(member, -FI_EINVAL, "a message of %zu bytes is NULL", len);
	if (len > PTRDIFF_MAX)
		return member_fail(member, -FI_EINVAL, "a message cannot have %zu bytes", len);
	letter = mail_open(&pattern->posted, rank);
	record = letter ? (void *)array_extend(&letter->bytes, (1 + words) * WORD) : NULL;
	if (!record)
		return member_no_memory(member);
	record[words] = 0; /* the padding */
	record[0] = len;
	if (len)
		memcpy(record + 1, data, len);
	pattern->num_posted++;
	return 0;
}

static int index_letter(struct fisched_pattern *pattern, const struct letter *letter)
{
	const uint64_t *words = (const void *)letter->bytes.items;
	size_t count = letter->bytes.count / WORD;

	for (size_t at = 0; at < count; at += 1 + howmany(words[at], WORD)) {
		struct fisched_message message = { letter->rank, words[at], &words[at + 1] };

		if (message.len > (count - at - 1) * WORD)
			return member_fail(&pattern->member, -FI_EIO,
					   "the messages of rank %u are malformed", letter->rank);
		if (!array_append(&pattern->messages, message))
			return member_no_memory(&pattern->member);
	}
	return 0;
}

int fisched_pattern_exchange(struct fisched_pattern *pattern, const struct fisched_inbox **inbox)
{
	struct tally tally = { .sum = { pattern->num_posted } };
	struct member *member = &pattern->member;
	int ret;

	if (!inbox)
		member_fail(member, -FI_EINVAL, "the place for the inbox is NULL");
	mail_free(&pattern->received);
	pattern->messages.count = 0;
	ret = consensus_begin(&pattern->consensus, CONSENSUS_EXCHANGE);
	if (!ret)
		ret = consensus_run(&pattern->consensus, &pattern->posted, &pattern->received,
				    &tally);
	mail_free(&pattern->posted);
	pattern->num_posted = 0;

	/* What goes wrong after the vote is this rank's own affair. */
	if (!ret)
		ret = member->pending.err;
	array_for_each (letter, &pattern->received) {
		if (!ret)
			ret = index_letter(pattern, letter);
	}
	member->pending.err = 0;

	pattern->inbox = (struct fisched_inbox){ 0 };
	if (!ret)
		pattern->inbox = (struct fisched_inbox){ pattern->messages.items,
							 pattern->messages.count, tally.sum[0] };
	if (inbox)
		*inbox = &pattern->inbox;
	return ret;
}
