/* Reads the format of fi_sched_goal(5).  After an error the lexer has no tokens, so all unwinds. */
#include <inttypes.h>

#include "util/analysis/goal/goal.h"
#include "util/analysis/goal/lexer.h"
#include "util/analysis/job/arithmetic.h"
#include "util/lib/base/array.h"

#define fail(r, line, ...) lexer_fail(&(r)->lexer, -FI_EINVAL, line, __VA_ARGS__)
#define too_big(r, ...) lexer_fail(&(r)->lexer, -FI_E2BIG, (r)->lexer.line, __VA_ARGS__)

enum clause {
	TAG,
	CPU,
	NIC,
	BUF,
	OP,
	WITH,
	NUM_CLAUSES
};

static const char *const clause_names[] = { "tag", "cpu", "nic", "buf", "op", "with" };

static const unsigned int clauses_of[] = {
	[FISCHED_SEND] = 1 << TAG | 1 << CPU | 1 << NIC | 1 << BUF | 1 << OP,
	[FISCHED_RECV] = 1 << TAG | 1 << CPU | 1 << NIC | 1 << BUF | 1 << WITH,
	[FISCHED_COPY] = 1 << CPU,
	[FISCHED_REDUCE] = 1 << CPU | 1 << OP | 1 << WITH,
	[FISCHED_CALC] = 1 << CPU,
};

/* A label as it was written, and in lower case. */
struct label {
	uint32_t text, key;
};

/* It waits for the end of its block, since its labels may come later. */
struct edge {
	struct label before, after;
	uint32_t flags, line;
};

struct reader {
	struct lexer lexer;
	struct fisched_job *job;
	uint32_t *block_lines; /* by rank */
	uint32_t rank, first_op;
	uint32_t *labelled; /* by key, the last operation with that label, plus 1 */
	struct edge *edges;
	uint32_t num_labelled, max_labelled, num_edges, max_edges;
};

/* Passes on the result of adding to the job, or fails and gives 0. */
static uint32_t added(struct reader *r, int ret)
{
	if (ret == -FI_E2BIG)
		too_big(r, "the names are longer than the limit of 1 GiB in all");
	else if (ret < 0)
		lexer_fail(&r->lexer, ret, r->lexer.line, "%s", strerror(-ret));
	return ret < 0 ? 0 : (uint32_t)ret;
}

static bool accept(struct reader *r, int token)
{
	if (r->lexer.token != token)
		return false;
	lexer_advance(&r->lexer);
	return true;
}

static bool accept_word(struct reader *r, const char *word)
{
	return !strcmp(r->lexer.lower, word) && accept(r, TOKEN_WORD);
}

static void expect_word(struct reader *r, const char *word, const char *what)
{
	if (!accept_word(r, word))
		lexer_expected(&r->lexer, what);
}

static void skip_lines(struct reader *r)
{
	while (accept(r, '\n'))
		;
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
	accept(r, TOKEN_WORD);
	return r->lexer.error ? 0 : value;
}

static uint64_t number(struct reader *r, const char *what, uint64_t max)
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

/* Takes -1, in any of its spellings. */
static bool wildcard(struct reader *r, const struct fisched_op *op)
{
	const char *word = r->lexer.lower, *unpadded = word + strspn(word, "0");

	if (strcmp(word, "-1") && strcmp(unpadded, "4294967295") &&
	    strcmp(unpadded, "18446744073709551615"))
		return false;
	if (op->kind == FISCHED_SEND)
		fail(r, r->lexer.line, "%s means any, which only a receive may ask for", word);
	return accept(r, TOKEN_WORD);
}

static uint32_t rank(struct reader *r)
{
	uint32_t line = r->lexer.line;
	uint64_t value = number(r, "a rank", UINT64_MAX);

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
		place.buffer = added(r, job_buffer(r->job, r->rank, word));
	if (accept(r, TOKEN_WORD) && accept(r, '+')) {
		bool negative = *word == '-';

		place.offset = (int64_t)digits(r, word + negative, "", "an offset", JOB_MAX_LEN);
		place.offset *= negative ? -1 : 1;
	}
	return place;
}

static unsigned int choice(struct reader *r, const char *(*name)(unsigned int), const char *what)
{
	for (unsigned int i = 0; name(i); i++) {
		if (accept_word(r, name(i)))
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
		if (wildcard(r, op))
			op->flags |= FISCHED_OP_ANY_TAG;
		else
			op->tag = number(r, "a tag", UINT64_MAX);
		break;
	case CPU:
		added_op->cpu = (uint8_t)number(r, "the number of a CPU", UINT8_MAX);
		break;
	case NIC:
		added_op->nic = (uint8_t)number(r, "the number of a NIC", UINT8_MAX);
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
	default:
		op->left = place(r);
	}
}

static void read_clauses(struct reader *r, struct job_op *op)
{
	const char *kind = goal_keyword(op->op.kind), *wrong;
	unsigned int seen = 0;

	for (enum clause clause = 0; clause < NUM_CLAUSES && r->lexer.token == TOKEN_WORD;) {
		if (!accept_word(r, clause_names[clause])) {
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

static void read_operands(struct reader *r, struct fisched_op *op)
{
	if (op->kind == FISCHED_CALC) {
		op->len = number(r, "a time in whole nanoseconds", JOB_MAX_LEN);
		return;
	}
	op->len = size(r);
	if (op->kind != FISCHED_SEND)
		expect_word(r, "from", "'from'");
	if (!is_transfer(op))
		op->src = place(r);
	if (op->kind != FISCHED_RECV)
		expect_word(r, "to", "'to'");
	if (!is_transfer(op))
		op->dst = place(r);
	else
		op->peer = wildcard(r, op) ? FISCHED_ANY_RANK : rank(r);
}

static struct label read_label(struct reader *r)
{
	struct label label = { 0 };

	if (r->lexer.token != TOKEN_WORD) {
		lexer_expected(&r->lexer, "a label or an operation");
		return label;
	}
	label.text = label.key = added(r, job_name(r->job, r->lexer.word));
	if (strcmp(r->lexer.word, r->lexer.lower))
		label.key = added(r, job_name(r->job, r->lexer.lower));
	accept(r, TOKEN_WORD);
	return label;
}

static const char *text_of(const struct reader *r, uint32_t name)
{
	return table_key(&r->job->names, name);
}

/* The operation of this block that has the label, or JOB_NONE. */
static uint32_t find_label(const struct reader *r, struct label label)
{
	bool found = label.key < r->num_labelled && r->labelled[label.key] > r->first_op;

	return found ? r->labelled[label.key] - 1 : JOB_NONE;
}

static void define_label(struct reader *r, struct label label, uint32_t line)
{
	uint32_t other = find_label(r, label);

	if (other != JOB_NONE) {
		fail(r, line, "the label '%s' is on line %u already", text_of(r, label.text),
		     r->job->ops[other].line);
	} else if (array_reserve(r->labelled, r->max_labelled, label.key + 1)) {
		while (r->num_labelled <= label.key)
			r->labelled[r->num_labelled++] = 0;
		r->labelled[label.key] = r->job->num_ops + 1;
	} else {
		added(r, -FI_ENOMEM);
	}
}

static void read_op(struct reader *r, struct label label, struct label verb, uint32_t line)
{
	struct job_op op = {
		.op.kind = FISCHED_SEND, .rank = r->rank, .line = line, .label = label.text
	};

	while (op.op.kind <= FISCHED_CALC && strcmp(text_of(r, verb.key), goal_keyword(op.op.kind)))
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
	read_operands(r, &op.op);
	read_clauses(r, &op);
	if (op.op.kind == FISCHED_CALC && !op.op.len)
		op.op.kind = FISCHED_NOOP;
	if (!r->lexer.error)
		added(r, job_add_op(r->job, &op));
}

static void read_edge(struct reader *r, struct label after, uint32_t flags, uint32_t line)
{
	if (r->lexer.token != TOKEN_WORD)
		lexer_expected(&r->lexer, "a label");
	else if (r->job->num_edges + r->num_edges == JOB_MAX_EDGES)
		too_big(r, "more than the limit of %u edges", JOB_MAX_EDGES);
	else if (!array_reserve(r->edges, r->max_edges, r->num_edges + 1))
		added(r, -FI_ENOMEM);
	else
		r->edges[r->num_edges++] = (struct edge){ read_label(r), after, flags, line };
}

static void read_statement(struct reader *r)
{
	uint32_t line = r->lexer.line;
	struct label first = read_label(r);

	if (accept(r, ':'))
		read_op(r, first, read_label(r), line);
	else if (accept_word(r, "requires"))
		read_edge(r, first, 0, line);
	else if (accept_word(r, "irequires"))
		read_edge(r, first, FI_SCHED_EDGE_STARTED, line);
	else if (!strcmp(text_of(r, first.key), "rank"))
		fail(r, line, "the block of rank %u, from line %u, has no closing '}'", r->rank,
		     r->block_lines[r->rank]);
	else
		read_op(r, (struct label){ 0 }, first, line);
	if (r->lexer.token != '\n' && r->lexer.token != '}' && r->lexer.token != TOKEN_END)
		lexer_expected(&r->lexer, "the end of the line");
}

static void add_edges(struct reader *r)
{
	for (uint32_t i = 0; i < r->num_edges && !r->lexer.error; i++) {
		const struct edge *edge = &r->edges[i];
		uint32_t before = find_label(r, edge->before), after = find_label(r, edge->after);

		if (before == JOB_NONE || after == JOB_NONE)
			fail(r, edge->line, "rank %u has no label '%s'", r->rank,
			     text_of(r, after == JOB_NONE ? edge->after.text : edge->before.text));
		else
			added(r, job_add_edge(r->job, before, after, edge->flags));
	}
	r->num_edges = 0;
}

static void read_block(struct reader *r)
{
	uint32_t line = r->lexer.line;

	expect_word(r, "rank", "a block such as 'rank 0 {'");
	r->rank = rank(r);
	r->first_op = r->job->num_ops;
	if (r->block_lines[r->rank])
		fail(r, line, "rank %u has a block on line %u already", r->rank,
		     r->block_lines[r->rank]);
	r->block_lines[r->rank] = line;
	skip_lines(r);
	if (!accept(r, '{'))
		lexer_expected(&r->lexer, "'{'");
	for (skip_lines(r); r->lexer.token != '}' && r->lexer.token != TOKEN_END; skip_lines(r))
		read_statement(r);
	if (r->lexer.token != '}')
		fail(r, r->lexer.line, "the block of rank %u, from line %u, has no closing '}'",
		     r->rank, line);
	add_edges(r);
	accept(r, '}');
}

static void read_job(struct reader *r)
{
	uint32_t line, num_ranks;

	skip_lines(r);
	line = r->lexer.line;
	expect_word(r, "num_ranks", "'num_ranks N'");
	num_ranks = (uint32_t)number(r, "the number of ranks", JOB_MAX_RANKS);
	if (!num_ranks) {
		fail(r, line, "a job needs at least one rank");
		return;
	}
	if (job_create(num_ranks, &r->job) || !array_new(r->block_lines, num_ranks) ||
	    !(r->job->source = strdup(r->lexer.name))) {
		added(r, -FI_ENOMEM);
		return;
	}
	for (skip_lines(r); r->lexer.token != TOKEN_END; skip_lines(r))
		read_block(r);
}

int fisched_goal_read(FILE *in, const char *name, FILE *errors, struct fisched_job **job)
{
	struct reader r = { 0 };

	lexer_init(&r.lexer, in, name ? name : "-", errors);
	read_job(&r);
	free(r.block_lines);
	free(r.labelled);
	free(r.edges);
	added(&r, job_finish(&r.job, r.lexer.error));
	*job = r.job;
	return r.lexer.error;
}
