/* Reads what version 2 of fi_sched_goal(5) adds around the operations. */
#include <inttypes.h>

#include "util/analysis/goal/reader.h"

#define MAX_MEMBERS (1U << 26)

bool read_version(struct reader *r)
{
	uint32_t line = r->lexer.line;
	uint64_t version;

	if (!lexer_accept_word(&r->lexer, "version"))
		return false;
	version = reader_number(r, "the number of a version", UINT64_MAX);
	if (version != 1 && version != 2)
		fail(r, line, "this release reads versions 1 and 2, not %" PRIu64, version);
	if (version == 2)
		r->lexer.flags |= LEXER_STRINGS;
	lexer_skip_lines(&r->lexer);
	return version == 2;
}

void read_recording_head(struct reader *r)
{
	struct recording *recording = r->job->recording = calloc(1, sizeof(*recording));

	if (!recording)
		reader_added(r, -FI_ENOMEM);
	for (lexer_skip_lines(&r->lexer); recording; lexer_skip_lines(&r->lexer)) {
		if (lexer_accept_word(&r->lexer, "per_host"))
			recording->per_host =
				(uint32_t)reader_number(r, "the ranks of a host", JOB_MAX_RANKS);
		else if (lexer_accept_word(&r->lexer, "elapsed"))
			recording->elapsed =
				reader_number(r, "a time in whole nanoseconds", INT64_MAX);
		else if (lexer_accept_word(&r->lexer, "partial"))
			recording->is_partial = true;
		else
			break;
	}
}

void read_recording_end(struct reader *r)
{
	if (!lexer_accept_word(&r->lexer, "end"))
		fail(r, r->lexer.line, "the recording has no 'end': it was cut short");
	lexer_skip_lines(&r->lexer);
	if (r->lexer.token != TOKEN_END)
		lexer_expected(&r->lexer, "nothing after 'end'");
}

uint32_t read_comm_name(struct reader *r)
{
	uint32_t name = 0;

	if (r->lexer.token != TOKEN_WORD)
		lexer_expected(&r->lexer, "the name of a communicator");
	else if (strcmp(r->lexer.lower, "world"))
		name = reader_added(r, job_name(r->job, r->lexer.lower));
	lexer_accept(&r->lexer, TOKEN_WORD);
	return name;
}

/* A rank, or a range such as 4-7. */
static void read_members(struct reader *r)
{
	struct recording *recording = r->job->recording;
	char *end = r->lexer.lower;
	unsigned long first = strtoul(end, &end, 10);
	unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

	if (*end || first > last || last >= r->job->num_ranks)
		lexer_expected(&r->lexer, "ranks of the job, such as 3 or 4-7");
	else if (recording->members.count + (last - first) >= MAX_MEMBERS)
		too_big(r, "more than the limit of %u members of communicators", MAX_MEMBERS);
	for (; first <= last && !r->lexer.error; first++) {
		if (!array_append(&recording->members, (uint32_t)first))
			reader_added(r, -FI_ENOMEM);
	}
	lexer_accept(&r->lexer, TOKEN_WORD);
}

static void read_comm(struct reader *r)
{
	struct recording *recording = r->job->recording;
	uint32_t line = r->lexer.line, name = read_comm_name(r), first = recording->members.count;

	if (!name || job_communicator(r->job, name))
		fail(r, line, "that communicator is declared already");
	while (r->lexer.token == TOKEN_WORD)
		read_members(r);
	if (!array_append(&recording->comms,
			  (struct communicator){ first, recording->members.count - first }))
		reader_added(r, -FI_ENOMEM);
	else
		reader_added(r, table_add(&recording->comm_names, &name, sizeof(name)));
}

static uint32_t read_text(struct reader *r)
{
	uint32_t name = 0;

	if (r->lexer.token == TOKEN_STRING)
		name = reader_added(r, job_name(r->job, r->lexer.word));
	else
		lexer_expected(&r->lexer, "a text in double quotes");
	lexer_advance(&r->lexer);
	return name;
}

static void read_site(struct reader *r)
{
	uint32_t line = r->lexer.line, id;
	struct site site;

	if (reader_number(r, "the number of a site", UINT32_MAX) != r->sites.count + 1)
		fail(r, line, "the next site of this block is number %u", r->sites.count + 1);
	site.function = read_text(r);
	site.place = read_text(r);
	id = reader_added(r, table_add(&r->job->recording->sites, &site, sizeof(site)));
	if (!array_append(&r->sites, id))
		reader_added(r, -FI_ENOMEM);
}

uint32_t read_site_number(struct reader *r)
{
	uint32_t line = r->lexer.line;
	uint64_t number = reader_number(r, "the number of a site", UINT32_MAX);

	if (number && number <= r->sites.count)
		return r->sites.items[number - 1];
	fail(r, line, "this block has declared no site %" PRIu64, number);
	return 0;
}

bool read_declaration(struct reader *r, const char *word)
{
	if (!strcmp(word, "site"))
		read_site(r);
	else if (!strcmp(word, "comm"))
		read_comm(r);
	else
		return false;
	return true;
}
