/* Dynamic patterns.  All messages for a rank travel as one letter, each behind its length. */
#include "util/lib/pattern/internal.h"

#define WORD sizeof(uint64_t)

int fisched_pattern_post(struct fisched_pattern *pattern, uint32_t rank, const void *data,
			 size_t len)
{
	struct team *team = &pattern->team;
	size_t words = howmany(len, WORD);
	struct letter *letter;
	uint64_t *record;

	if (team_check_rank(team, rank))
		return -FI_EINVAL;
	if (!data && len)
		return team_fail(team, -FI_EINVAL, "a message of %zu bytes is NULL", len);
	if (len > PTRDIFF_MAX)
		return team_fail(team, -FI_EINVAL, "a message cannot have %zu bytes", len);
	letter = mail_open(&pattern->posted, rank);
	record = letter ? vec_grow(&letter->bytes, (1 + words) * WORD) : NULL;
	if (!record)
		return team_no_memory(team);
	record[words] = 0; /* the padding */
	record[0] = len;
	if (len)
		memcpy(record + 1, data, len);
	pattern->num_posted++;
	return 0;
}

static int index_letter(struct fisched_pattern *pattern, const struct letter *letter)
{
	const uint64_t *words = letter->bytes.data;
	size_t count = vec_count(&letter->bytes, uint64_t);

	for (size_t at = 0; at < count; at += 1 + howmany(words[at], WORD)) {
		struct fisched_message message = { letter->rank, words[at], &words[at + 1] };

		if (message.len > (count - at - 1) * WORD)
			return team_fail(&pattern->team, -FI_EIO,
					 "the messages of rank %u are malformed", letter->rank);
		if (!vec_append(&pattern->messages, &message, sizeof(message)))
			return team_no_memory(&pattern->team);
	}
	return 0;
}

int fisched_pattern_exchange(struct fisched_pattern *pattern, const struct fisched_inbox **inbox)
{
	struct tally tally = { .sum = { pattern->num_posted } };
	struct team *team = &pattern->team;
	int ret;

	if (!inbox)
		team_fail(team, -FI_EINVAL, "the place for the inbox is NULL");
	mail_free(&pattern->received);
	pattern->messages.len = 0;
	ret = consensus_begin(&pattern->consensus, CONSENSUS_EXCHANGE);
	if (!ret)
		ret = consensus_run(&pattern->consensus, &pattern->posted, &pattern->received,
				    &tally);
	mail_free(&pattern->posted);
	pattern->num_posted = 0;

	/* What goes wrong after the vote is this rank's own affair. */
	if (!ret)
		ret = team->pending.err;
	vec_for_each (const struct letter, letter, &pattern->received) {
		if (!ret)
			ret = index_letter(pattern, letter);
	}
	team->pending.err = 0;

	pattern->inbox = (struct fisched_inbox){ 0 };
	if (!ret)
		pattern->inbox = (struct fisched_inbox){
			pattern->messages.data,
			vec_count(&pattern->messages, struct fisched_message), tally.sum[0]
		};
	if (inbox)
		*inbox = &pattern->inbox;
	return ret;
}
