/* Reads the format of fi_sched_goal(5). */
#include <inttypes.h>

#include "util/analysis/goal/goal.h"
#include "util/analysis/goal/reader.h"
#include "util/analysis/job/arithmetic.h"

enum clause {
	TAG,
	CPU,
	NIC,
	BUF,
	OP,
	WITH,
	/* Only in a recording */
	COMM,
	CALL,
	TURN,
	AT,
	BUFFERED,
	SYNCHRONOUS,
	NUM_CLAUSES
};

static const char *const clause_names[] = {
	"tag",	"cpu",	"nic",	"buf", "op",	   "with",
	"comm", "call", "turn", "at",  "buffered", "synchronous"
};

#define OF_TRANSFERS \
	(1 << TAG | 1 << CPU | 1 << NIC | 1 << BUF | 1 << COMM | 1 << CALL | 1 << TURN | 1 << AT)

static const unsigned int clauses_of[] = {
	[FISCHED_SEND] = OF_TRANSFERS | 1 << OP | 1 << BUFFERED | 1 << SYNCHRONOUS,
	[FISCHED_RECV] = OF_TRANSFERS | 1 << WITH,
	[FISCHED_COPY] = 1 << CPU,
	[FISCHED_REDUCE] = 1 << CPU | 1 << OP | 1 << WITH,
	[FISCHED_CALC] = 1 << CPU,
};

uint32_t reader_added(struct reader *r, int ret)
{
	if (ret == -FI_E2BIG)
		too_big(r, "the names are longer than the limit of 1 GiB in all");
	else if (ret < 0)
		lexer_fail(&r->lexer, ret, r->lexer.line, "%s", strerror(-ret));
	return ret < 0 ? 0 : (uint32_t)ret;
}

static void expect_word(struct reader *r, const char *word, const char *what)
{
	if (!lexer_accept_word(&r->lexer, word))
		lexer_expected(&r->lexer, what);
}

/* Takes a word whose digits start at text and are followed by suffix. */
static uint64_t digits(struct reader *r, const char *text, const char *suffix, const char *what,
		       uint64_t max)
{
	uint64_t value = 0;
	bool over = false;
	const char *c;

	for (c = text; *c >= '0' && *c <= '9'; c++)
		over |= __builtin_mul_overflow(value, 10, &value) ||
			__builtin_add_overflow(value, *c - '0', &value);
	if (c == text || strcmp(c, suffix))
		lexer_expected(&r->lexer, what);
	else if (over || value > max)
		too_big(r, "%s is past the limit of %" PRIu64 " for %s", r->lexer.word, max, what);
	lexer_accept(&r->lexer, TOKEN_WORD);
	return r->lexer.error ? 0 : value;
}

uint64_t reader_number(struct reader *r, const char *what, uint64_t max)
{
	return digits(r, r->lexer.lower, "", what, max);
}

static uint64_t size(struct reader *r)
{
	bool joined = strchr(r->lexer.lower, 'b');
	uint64_t value =
		digits(r, r->lexer.lower, joined ? "b" : "", "a size such as 8b", JOB_MAX_LEN);

	if (!joined)
		expect_word(r, "b", "'b' after the size");
	return value;
}

/* Takes -1, in any of its spellings, and fails if there is a refusal. */
static bool wildcard(struct reader *r, const char *refusal)
{
	const char *word = r->lexer.lower, *unpadded = word + strspn(word, "0");

	if (strcmp(word, "-1") && strcmp(unpadded, "4294967295") &&
	    strcmp(unpadded, "18446744073709551615"))
		return false;
	if (r->job->recording)
		refusal = "a recording does not have";
	if (refusal)
		fail(r, r->lexer.line, "%s means any, which %s", word, refusal);
	return lexer_accept(&r->lexer, TOKEN_WORD);
}

static uint32_t rank(struct reader *r)
{
	uint32_t line = r->lexer.line;
	uint64_t value = reader_number(r, "a rank", UINT64_MAX);

	if (value < r->job->num_ranks)
		return (uint32_t)value;
	fail(r, line, "there is no rank %" PRIu64 ": num_ranks is %u", value, r->job->num_ranks);
	return 0;
}

static struct fisched_place place(struct reader *r)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyz_0123456789.";
	const char *word = r->lexer.lower;
	struct fisched_place place = { 0 };

	if ((*word < 'a' && *word != '_') || word[strspn(word, allowed)])
		lexer_expected(&r->lexer, "a buffer such as x or x+8");
	else
		place.buffer = reader_added(r, job_buffer(r->job, r->rank, word));
	if (lexer_accept(&r->lexer, TOKEN_WORD) && lexer_accept(&r->lexer, '+')) {
		bool negative = *word == '-';

		place.offset = (int64_t)digits(r, word + negative, "", "an offset", JOB_MAX_LEN);
		place.offset *= negative ? -1 : 1;
	}
	return place;
}

static unsigned int choice(struct reader *r, const char *(*name)(unsigned int), const char *what)
{
	for (unsigned int i = 0; name(i); i++) {
		if (lexer_accept_word(&r->lexer, name(i)))
			return i;
	}
	lexer_expected(&r->lexer, what);
	return 0;
}

static void read_clause(struct reader *r, enum clause clause, struct job_op *added_op)
{
	struct fisched_op *op = &added_op->op;

	switch (clause) {
	case TAG:
		if (wildcard(r, NULL))
			op->flags |= FISCHED_OP_ANY_TAG;
		else
			op->tag = reader_number(r, "a tag", UINT64_MAX);
		r->sends_any_tag |= op->kind == FISCHED_SEND && op->flags & FISCHED_OP_ANY_TAG;
		break;
	case CPU:
		added_op->cpu = (uint8_t)reader_number(r, "the number of a CPU", UINT8_MAX);
		break;
	case NIC:
		added_op->nic = (uint8_t)reader_number(r, "the number of a NIC", UINT8_MAX);
		break;
	case BUF:
		*(op->kind == FISCHED_SEND ? &op->src : &op->dst) = place(r);
		break;
	case OP:
		op->flags |= op->kind == FISCHED_SEND ? FISCHED_OP_REDUCING : 0;
		op->op = choice(r, reduce_op_name,
				"one of min, max, sum, prod, lor, land, lxor, bor, band and bxor");
		op->datatype =
			choice(r, datatype_name, "a type such as int32, uint8, float or double");
		break;
	case WITH:
		op->left = place(r);
		break;
	case COMM:
		r->channel.comm = read_comm_name(r);
		break;
	case CALL:
	case TURN:
		*(clause == CALL ? &r->channel.call : &r->channel.turn) =
			reader_number(r, "a count", UINT64_MAX);
		break;
	case AT:
		added_op->site = read_site_number(r);
		break;
	default:
		added_op->mode = clause == BUFFERED ? SEND_BUFFERED : SEND_SYNCHRONOUS;
	}
}

static void read_clauses(struct reader *r, struct job_op *op)
{
	const char *kind = goal_keyword(op->op.kind), *wrong;
	enum clause end = r->job->recording ? NUM_CLAUSES : COMM;
	unsigned int seen = 0;

	for (enum clause clause = 0; clause < end && r->lexer.token == TOKEN_WORD;) {
		if (!lexer_accept_word(&r->lexer, clause_names[clause])) {
			clause++;
			continue;
		}
		if (!(clauses_of[op->op.kind] & ~seen & 1U << clause))
			fail(r, op->line, "a %s takes %s '%s'", kind,
			     seen & 1U << clause ? "only one" : "no", clause_names[clause]);
		seen |= 1U << clause;
		read_clause(r, clause, op);
		clause = 0;
	}

	if (r->lexer.token == TOKEN_WORD)
		return;
	if (op->op.kind == FISCHED_REDUCE && !(seen & 1 << OP))
		fail(r, op->line, "a reduce needs 'op OP TYPE'");
	if (is_transfer(&op->op) && (seen & (1 << OP | 1 << WITH)) && !(seen & 1 << BUF))
		fail(r, op->line, "a %s that reduces needs 'buf NAME'", kind);
	if ((wrong = reduction_fault(&op->op)))
		fail(r, op->line, "%s", wrong);
}

static void read_operands(struct reader *r, struct fisched_op *op, bool has_source)
{
	if (op->kind == FISCHED_CALC) {
		op->len = reader_number(r, "a time in whole nanoseconds", JOB_MAX_LEN);
		return;
	}
	op->len = size(r);
	if (op->kind != FISCHED_SEND && has_source)
		expect_word(r, "from", "'from'");
	if (!is_transfer(op) && has_source)
		op->src = place(r);
	if (op->kind != FISCHED_RECV)
		expect_word(r, "to", "'to'");
	if (!is_transfer(op))
		op->dst = place(r);
	else
		op->peer = wildcard(r, op->kind == FISCHED_SEND ? "only a receive may ask for" :
								  NULL) ?
				   FISCHED_ANY_RANK :
				   rank(r);
}

static struct label read_label(struct reader *r)
{
	struct label label = { 0 };

	if (r->lexer.token != TOKEN_WORD) {
		lexer_expected(&r->lexer, "a label or an operation");
		return label;
	}
	label.text = label.key = reader_added(r, job_name(r->job, r->lexer.word));
	if (strcmp(r->lexer.word, r->lexer.lower))
		label.key = reader_added(r, job_name(r->job, r->lexer.lower));
	lexer_accept(&r->lexer, TOKEN_WORD);
	return label;
}

static const char *text_of(const struct reader *r, uint32_t name)
{
	return table_key(&r->job->names, name);
}

/* The operation of this block that has the label, in that very spelling if there is one. */
static uint32_t find_label(struct reader *r, struct label label, uint32_t line)
{
	const struct labelled *labelled = r->labelled.items;

	if (label.text < r->labelled.count && labelled[label.text].exactly > r->first_op)
		return labelled[label.text].exactly - 1;
	if (label.key >= r->labelled.count || labelled[label.key].in_any_case <= r->first_op)
		fail(r, line, "rank %u has no label '%s'", r->rank, text_of(r, label.text));
	else if (labelled[label.key].has_twins)
		fail(r, line, "rank %u has several labels that differ from '%s' only in case",
		     r->rank, text_of(r, label.text));
	return r->lexer.error ? 0 : labelled[label.key].in_any_case - 1;
}

static void define_label(struct reader *r, struct label label, uint32_t line)
{
	struct labelled *exact, *folded;

	while (r->labelled.count <= label.text || r->labelled.count <= label.key) {
		if (!array_append(&r->labelled, (struct labelled){ 0 })) {
			reader_added(r, -FI_ENOMEM);
			return;
		}
	}
	exact = &r->labelled.items[label.text];
	folded = &r->labelled.items[label.key];
	if (exact->exactly > r->first_op)
		fail(r, line, "the label '%s' is on line %u already", text_of(r, label.text),
		     r->job->ops[exact->exactly - 1].line);
	folded->has_twins = folded->in_any_case > r->first_op;
	exact->exactly = folded->in_any_case = r->job->num_ops + 1;
}

static void read_op(struct reader *r, struct label label, struct label verb, uint32_t line)
{
	struct job_op op = {
		.op.kind = FISCHED_SEND, .rank = r->rank, .line = line, .label = label.text
	};
	bool is_write = r->job->recording && !strcmp(text_of(r, verb.key), "write");
	const char *keyword = is_write ? "copy" : text_of(r, verb.key);

	while (op.op.kind <= FISCHED_CALC && strcmp(keyword, goal_keyword(op.op.kind)))
		op.op.kind++;
	if (op.op.kind > FISCHED_CALC) {
		fail(r, line, "expected send, recv, calc, copy or reduce%s, not '%s'",
		     label.text ? "" : ", or a label with ':', requires or irequires after it",
		     text_of(r, verb.text));
		return;
	}
	if (r->job->num_ops == JOB_MAX_OPS)
		too_big(r, "more than the limit of %u operations", JOB_MAX_OPS);
	if (label.text)
		define_label(r, label, line);
	r->channel = (struct channel){ 0 };
	read_operands(r, &op.op, !is_write);
	read_clauses(r, &op);
	r->channel.tag = op.op.tag;
	if (r->job->recording && is_transfer(&op.op))
		op.op.tag = reader_added(r, table_add(&r->job->recording->channels, &r->channel,
						      sizeof(r->channel)));
	if (op.op.kind == FISCHED_CALC && !op.op.len)
		op.op.kind = FISCHED_NOOP;
	if (!r->lexer.error)
		reader_added(r, job_add_op(r->job, &op));
}

static void read_edge(struct reader *r, struct label after, uint32_t flags, uint32_t line)
{
	if (r->lexer.token != TOKEN_WORD)
		lexer_expected(&r->lexer, "a label");
	else if (r->job->num_edges + r->edges.count == JOB_MAX_EDGES)
		too_big(r, "more than the limit of %u edges", JOB_MAX_EDGES);
	else if (!array_append(&r->edges, (struct edge){ read_label(r), after, flags, line }))
		reader_added(r, -FI_ENOMEM);
}

static void read_statement(struct reader *r)
{
	uint32_t line = r->lexer.line;
	struct label first = read_label(r);

	if (lexer_accept(&r->lexer, ':'))
		read_op(r, first, read_label(r), line);
	else if (lexer_accept_word(&r->lexer, "requires"))
		read_edge(r, first, 0, line);
	else if (lexer_accept_word(&r->lexer, "irequires"))
		read_edge(r, first, FI_SCHED_EDGE_STARTED, line);
	else if (!strcmp(text_of(r, first.key), "rank"))
		fail(r, line, "the block of rank %u, from line %u, has no closing '}'", r->rank,
		     r->block_lines[r->rank]);
	else if (!r->job->recording || !read_declaration(r, text_of(r, first.key)))
		read_op(r, (struct label){ 0 }, first, line);
	if (r->lexer.token != '\n' && r->lexer.token != '}' && r->lexer.token != TOKEN_END)
		lexer_expected(&r->lexer, "the end of the line");
}

static void add_edges(struct reader *r)
{
	array_for_each (edge, &r->edges) {
		uint32_t after = find_label(r, edge->after, edge->line);
		uint32_t before = find_label(r, edge->before, edge->line);

		if (!r->lexer.error)
			reader_added(r, job_add_edge(r->job, before, after, edge->flags));
	}
	r->edges.count = 0;
}

static void read_block(struct reader *r)
{
	uint32_t line = r->lexer.line;

	expect_word(r, "rank", "a block such as 'rank 0 {'");
	r->rank = rank(r);
	r->first_op = r->job->num_ops;
	r->sites.count = 0;
	if (r->block_lines[r->rank])
		fail(r, line, "rank %u has a block on line %u already", r->rank,
		     r->block_lines[r->rank]);
	r->block_lines[r->rank] = line;
	lexer_skip_lines(&r->lexer);
	if (!lexer_accept(&r->lexer, '{'))
		lexer_expected(&r->lexer, "'{'");
	for (lexer_skip_lines(&r->lexer); r->lexer.token != '}' && r->lexer.token != TOKEN_END;
	     lexer_skip_lines(&r->lexer))
		read_statement(r);
	if (r->lexer.token != '}')
		fail(r, r->lexer.line, "the block of rank %u, from line %u, has no closing '}'",
		     r->rank, line);
	add_edges(r);
	lexer_accept(&r->lexer, '}');
}

static void read_job(struct reader *r)
{
	uint32_t line, num_ranks;
	bool is_recording;

	lexer_skip_lines(&r->lexer);
	is_recording = read_version(r);
	line = r->lexer.line;
	expect_word(r, "num_ranks", "'num_ranks N'");
	num_ranks = (uint32_t)reader_number(r, "the number of ranks", JOB_MAX_RANKS);
	if (!num_ranks) {
		fail(r, line, "a job needs at least one rank");
		return;
	}
	if (job_create(num_ranks, &r->job) || !array_new(r->block_lines, num_ranks) ||
	    !(r->job->source = strdup(r->lexer.name))) {
		reader_added(r, -FI_ENOMEM);
		return;
	}
	if (is_recording)
		read_recording_head(r);
	for (lexer_skip_lines(&r->lexer); r->lexer.token != TOKEN_END;
	     lexer_skip_lines(&r->lexer)) {
		if (is_recording && !strcmp(r->lexer.lower, "end"))
			break;
		read_block(r);
	}
	if (is_recording)
		read_recording_end(r);
	if (!r->lexer.error && r->sends_any_tag)
		reader_added(r, settle_any_tags(r->job));
	if (!r->lexer.error && is_recording && r->job->recording->is_partial)
		reader_added(r, settle_cut_messages(r->job));
}

int fisched_goal_read(FILE *in, const char *name, FILE *errors, struct fisched_job **job)
{
	struct reader r = { 0 };

	lexer_init(&r.lexer, in, name ? name : "-", errors, 0);
	read_job(&r);
	free(r.block_lines);
	array_free(&r.labelled);
	array_free(&r.edges);
	array_free(&r.sites);
	reader_added(&r, job_finish(&r.job, r.lexer.error));
	*job = r.job;
	return r.lexer.error;
}
