/* Reads rules: from a list such as "allreduce=ring, bcast=knomial", and from a tuning file. */
#include "util/lib/coll/rules.h"

#include <ctype.h>
#include <errno.h>

#include "util/lib/base/lexer.h"
#include "util/lib/coll/algorithm.h"

#define SPACE " \t\r\n"
#define SEPARATORS SPACE ",;"
#define LIST_SIZE 256
#define MOST_ROWS 4096

#define fail(lexer, ...) lexer_fail(lexer, -FI_EINVAL, (lexer)->line, __VA_ARGS__)

static const struct coll_range everything = { 0, UINT64_MAX };

struct word {
	const char *text;
	int len;
};

static bool is_name(struct word word, const char *name)
{
	for (int i = 0; i < word.len; i++)
		if ((word.text[i] == '-' ? '_' : tolower((unsigned char)word.text[i])) != name[i])
			return false;
	return !name[word.len];
}

/* is_name, which also adds the name to a list for the message. */
static bool try_name(struct word word, const char *name, char tried[LIST_SIZE])
{
	size_t used = strlen(tried);

	snprintf(tried + used, LIST_SIZE - used, "%s%s", used ? ", " : "", name);
	return is_name(word, name);
}

static bool find_kind(struct coll_rule *rule, struct word word, char *cause)
{
	char tried[LIST_SIZE] = "";

	for (rule->kind = 0; rule->kind < COLL_KINDS; rule->kind++) {
		if (try_name(word, fisched_coll_name(rule->kind), tried))
			return true;
	}
	snprintf(cause, COLL_CAUSE_SIZE, "there is no collective \"%.*s\", only %s", word.len,
		 word.text, tried);
	return false;
}

static bool find_choice(struct coll_rule *rule, struct word word, char *cause)
{
	char tried[LIST_SIZE] = "";
	const char *name;

	for (uint32_t i = 0; (name = fisched_coll_algorithm(rule->kind, i)); i++) {
		if (try_name(word, name, tried)) {
			rule->algorithm = coll_find(rule->kind, name);
			return true;
		}
	}
	if (try_name(word, COLL_LIBRARY, tried))
		return true;
	snprintf(cause, COLL_CAUSE_SIZE, "%s has no algorithm \"%.*s\", only %s",
		 fisched_coll_name(rule->kind), word.len, word.text, tried);
	return false;
}

static struct word take_word(const char **text)
{
	struct word word = { *text, (int)strcspn(*text, SEPARATORS "=") };

	*text += word.len;
	*text += strspn(*text, SPACE);
	return word;
}

/* Of two entries for one collective, the later wins. */
int coll_parse_list(struct coll_rules *rules, const char *text, char *cause)
{
	while (*(text += strspn(text, SEPARATORS))) {
		struct coll_rule rule = { everything, everything, everything, .is_forced = true };
		struct word collective = take_word(&text);
		uint32_t at = 0;

		if (*text != '=') {
			snprintf(cause, COLL_CAUSE_SIZE, "\"%.*s\" is not collective=algorithm",
				 collective.len, collective.text);
			return -FI_EINVAL;
		}
		text += 1 + strspn(text + 1, SPACE);
		if (!find_kind(&rule, collective, cause) ||
		    !find_choice(&rule, take_word(&text), cause))
			return -FI_EINVAL;
		while (at < rules->count && rules->items[at].kind != rule.kind)
			at++;
		if (at < rules->count)
			rules->items[at] = rule;
		else if (!array_append(rules, rule))
			return -FI_ENOMEM;
	}
	return 0;
}

/* Moves past a number such as 64, 4k or 4kib.  False if there is none, or it is too large. */
static bool take_number(const char **text, uint64_t *value)
{
	static const char units[] = "kmgt";
	const char *unit;
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 10);
	unit = *end ? strchr(units, *end) : NULL;
	if (unit)
		end += end[1] == 'i' ? 2 : 1;
	*text = end + (*end == 'b');
	return !errno &&
	       !__builtin_mul_overflow(*value, 1ULL << (unit ? 10 * (unit - units + 1) : 0), value);
}

static struct coll_range read_range(struct lexer *lexer, const char *what)
{
	struct coll_range range = everything;
	const char *text = lexer->lower;
	bool is_valid = take_number(&text, &range.least);

	if (*text != '-')
		range.most = range.least;
	else if (*++text)
		is_valid &= take_number(&text, &range.most);
	if (!strcmp(lexer->lower, "*"))
		range = everything;
	else if (!is_valid || *text)
		lexer_expected(lexer, what);
	else if (range.least > range.most)
		fail(lexer, "the range %s ends before it starts", lexer->word);
	lexer_advance(lexer);
	return range;
}

static void read_name(struct lexer *lexer, const char *what, struct coll_rule *rule,
		      bool (*find)(struct coll_rule *rule, struct word word, char *cause))
{
	char cause[COLL_CAUSE_SIZE];

	if (lexer->token != TOKEN_WORD)
		lexer_expected(lexer, what);
	else if (!find(rule, (struct word){ lexer->word, (int)strlen(lexer->word) }, cause))
		fail(lexer, "%s", cause);
	lexer_advance(lexer);
}

static void end_line(struct lexer *lexer)
{
	if (lexer->token != '\n' && lexer->token != TOKEN_END)
		lexer_expected(lexer, "the end of the line");
	lexer_skip_lines(lexer);
}

static void read_row(struct lexer *lexer, struct coll_rules *rules)
{
	struct coll_rule rule = { 0 };

	read_name(lexer, "a collective", &rule, find_kind);
	rule.ranks = read_range(lexer, "the ranks, such as 8, 2-64, 65- or *");
	rule.hosts = read_range(lexer, "the hosts, such as 1, 2-4, 2- or *");
	rule.bytes = read_range(lexer, "the bytes, such as 8, 0-4K, 1M- or *");
	if (!coll_has_common_len(rule.kind) && (rule.bytes.least || rule.bytes.most != UINT64_MAX))
		fail(lexer, "the ranks of a %s have no length in common, so its bytes must be *",
		     fisched_coll_name(rule.kind));
	read_name(lexer, "an algorithm or " COLL_LIBRARY, &rule, find_choice);
	if (!array_append(rules, rule))
		lexer_fail(lexer, -FI_ENOMEM, lexer->line, "%s", strerror(ENOMEM));
	end_line(lexer);
}

static void read_file(struct lexer *lexer, struct coll_rules *rules)
{
	const char *text = lexer->lower;
	uint64_t version;

	lexer_skip_lines(lexer);
	if (!lexer_accept_word(lexer, "version"))
		lexer_expected(lexer, "'version 1' first");
	if (!take_number(&text, &version) || *text)
		lexer_expected(lexer, "the number of a version");
	else if (version != COLL_TUNING_VERSION)
		fail(lexer, "this release reads version %d, not %s", COLL_TUNING_VERSION,
		     lexer->word);
	lexer_advance(lexer);
	end_line(lexer);
	for (uint32_t rows = 0; lexer->token != TOKEN_END; rows++) {
		if (rows == MOST_ROWS)
			fail(lexer, "more than the limit of %d rows", MOST_ROWS);
		else
			read_row(lexer, rules);
	}
}

int coll_parse_file(struct coll_rules *rules, const char *path, char *cause)
{
	FILE *in = fopen(path, "re"), *errors;
	struct lexer lexer;

	if (!in) {
		snprintf(cause, COLL_CAUSE_SIZE, "%s: %s", path, strerror(errno));
		return -FI_EINVAL;
	}
	errors = fmemopen(cause, COLL_CAUSE_SIZE, "w");
	lexer_init(&lexer, in, path, errors, LEXER_TABLE);
	read_file(&lexer, rules);
	fclose(in);
	if (errors)
		fclose(errors);
	cause[strcspn(cause, "\n")] = '\0';
	return lexer.error && lexer.error != -FI_ENOMEM ? -FI_EINVAL : lexer.error;
}
