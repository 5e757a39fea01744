#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "util/lib/base/lexer.h"

#define BYTE_ORDER_MARK 0xfeff
#define NO_BREAK_SPACE 0xa0
/* Stands for bytes that are not UTF-8, which only a comment may hold. */
#define NOT_TEXT 0x110000

void lexer_fail(struct lexer *lexer, int error, uint32_t line, const char *format, ...)
{
	va_list args;

	if (!lexer->error && lexer->errors) {
		fprintf(lexer->errors, "%s:%u: ", lexer->name, line);
		va_start(args, format);
		vfprintf(lexer->errors, format, args);
		va_end(args);
		fputc('\n', lexer->errors);
	}
	if (!lexer->error)
		lexer->error = error;
	lexer->token = TOKEN_END;
	lexer->lower[0] = 0;
}

void lexer_expected(struct lexer *lexer, const char *what)
{
	if (lexer->token == TOKEN_END || lexer->token == '\n')
		lexer_fail(lexer, -FI_EINVAL, lexer->line, "expected %s before the end of the %s",
			   what, lexer->token ? "line" : "file");
	else
		lexer_fail(lexer, -FI_EINVAL, lexer->line, "expected %s, not '%s'", what,
			   lexer->word);
}

/* The C library decodes by the caller's locale, which a library must not depend on. */
static int decode(FILE *in, int first)
{
	static const int least[] = { 0, 0x80, 0x800, 0x10000 };
	int more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
	int c = first & (0x3f >> more);

	if (first < 0xc0 || first > 0xf4)
		return NOT_TEXT;
	for (int i = 0; i < more; i++) {
		int byte = getc_unlocked(in);

		if ((byte & 0xc0) != 0x80) {
			ungetc(byte, in);
			return NOT_TEXT;
		}
		c = c << 6 | (byte & 0x3f);
	}
	if (c < least[more] || c > NOT_TEXT || (c >= 0xd800 && c < 0xe000) || (c | 1) == 0xffff)
		return NOT_TEXT;
	return c;
}

static size_t encode(int c, char *to)
{
	size_t more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	for (size_t i = more; i; i--, c >>= 6)
		to[i] = (char)(0x80 | (c & 0x3f));
	to[0] = (char)(more ? 0xff80 >> more | c : c);
	return more + 1;
}

/* Moves on to c, which has just been read.  A line ends with LF, CR LF or CR. */
static void shift_in(struct lexer *lexer, int c)
{
	lexer->next_line += lexer->next == '\n' && lexer->next_line < UINT32_MAX;
	lexer->next = lexer->after_next == '\r' && c != '\n' ? '\n' : lexer->after_next;
	if (c == EOF && ferror(lexer->in))
		lexer_fail(lexer, -FI_EIO, lexer->next_line, "%s", strerror(errno));
	lexer->after_next = c < 0x80 ? c : decode(lexer->in, c);
}

static inline void shift(struct lexer *lexer)
{
	int c = lexer->after_next == EOF ? EOF : getc_unlocked(lexer->in);

	if (c < 0 || c >= 0x80 || lexer->next == '\n' || lexer->after_next == '\r') {
		shift_in(lexer, c);
		return;
	}
	lexer->next = lexer->after_next;
	lexer->after_next = c;
}

static inline bool at_blank(const struct lexer *lexer)
{
	int c = lexer->next;

	return c == ' ' || (c >= '\t' && c <= '\r' && c != '\n') || c == NO_BREAK_SPACE ||
	       c == BYTE_ORDER_MARK ||
	       (lexer->flags & LEXER_TABLE && (c == ',' || c == ';' || c == '"'));
}

static bool is_sign(int c)
{
	return c == ':' || c == '+' || c == '{' || c == '}' || c == '\n';
}

static bool is_ordinary(int c)
{
	return (c >= '_' && c <= 'z') || (c >= '0' && c <= '9');
}

static bool at_comment(const struct lexer *lexer)
{
	if (lexer->flags & LEXER_TABLE)
		return lexer->next == '#';
	return lexer->next == '/' && (lexer->after_next == '/' || lexer->after_next == '*');
}

/* Returns whether the comment held the end of a line, which it then stands for. */
static bool skip_comment(struct lexer *lexer)
{
	uint32_t line = lexer->next_line;

	shift(lexer);
	if (lexer->next == '/' || lexer->flags & LEXER_TABLE) {
		while (lexer->next != '\n' && lexer->next != EOF)
			shift(lexer);
		return false;
	}
	do
		shift(lexer);
	while (lexer->next != EOF && (lexer->next != '*' || lexer->after_next != '/'));
	if (lexer->next == EOF)
		lexer_fail(lexer, -FI_EINVAL, line, "this comment has no closing */");
	shift(lexer);
	shift(lexer);
	return lexer->next_line != line;
}

/* Adds the next character to a word of that length, and returns the new one. */
static size_t take_character(struct lexer *lexer, size_t len)
{
	int c = lexer->next;
	char bytes[4];
	size_t count = encode(c, bytes);

	if (!c || c == NOT_TEXT)
		lexer_fail(lexer, -FI_EINVAL, lexer->line,
			   "this is not ASCII or UTF-8 text: save the file as UTF-8");
	else if (c < ' ' || (c >= 0x7f && c < NO_BREAK_SPACE))
		lexer_fail(lexer, -FI_EINVAL, lexer->line, "control character 0x%02x", c);
	else if (len + count > LEXER_MAX_WORD)
		lexer_fail(lexer, -FI_E2BIG, lexer->line,
			   "a word is longer than the limit of %d bytes", LEXER_MAX_WORD);
	for (size_t i = 0; i < count && !lexer->error; i++, len++) {
		lexer->word[len] = bytes[i];
		lexer->lower[len] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : bytes[i]);
	}
	shift(lexer);
	return len;
}

static void read_word(struct lexer *lexer)
{
	size_t len = 0;
	int c;

	/* Nearly every word is all lower case and digits. */
	for (; is_ordinary(c = lexer->next) && len < LEXER_MAX_WORD; len++) {
		shift(lexer);
		lexer->word[len] = lexer->lower[len] = (char)c;
	}
	while (lexer->next != EOF && !at_blank(lexer) && !is_sign(lexer->next) &&
	       !at_comment(lexer) && !lexer->error)
		len = take_character(lexer, len);
	lexer->word[len] = lexer->lower[len] = 0;
}

static void read_string(struct lexer *lexer)
{
	size_t len = 0;

	for (shift(lexer); lexer->next != '"' && !lexer->error;) {
		if (lexer->next == '\\')
			shift(lexer);
		if (lexer->next == '\n' || lexer->next == EOF)
			lexer_fail(lexer, -FI_EINVAL, lexer->line,
				   "this text has no closing quote");
		else
			len = take_character(lexer, len);
	}
	shift(lexer);
	lexer->word[len] = lexer->lower[0] = 0;
}

void lexer_advance(struct lexer *lexer)
{
	bool new_line = false;

	lexer->lower[0] = 0;
	while (!new_line && (at_blank(lexer) || at_comment(lexer))) {
		lexer->line = lexer->next_line;
		if (at_blank(lexer))
			shift(lexer);
		else
			new_line = skip_comment(lexer);
	}
	if (new_line || lexer->next == EOF) {
		lexer->token = new_line ? '\n' : TOKEN_END;
	} else if (is_sign(lexer->next)) {
		lexer->line = lexer->next_line;
		lexer->token = lexer->next;
		lexer->word[0] = (char)lexer->next;
		lexer->word[1] = 0;
		shift(lexer);
	} else if (lexer->next == '"' && lexer->flags & LEXER_STRINGS) {
		lexer->line = lexer->next_line;
		lexer->token = TOKEN_STRING;
		read_string(lexer);
	} else {
		lexer->line = lexer->next_line;
		lexer->token = TOKEN_WORD;
		read_word(lexer);
	}
	if (lexer->error) {
		lexer->token = TOKEN_END;
		lexer->lower[0] = 0;
	}
}

bool lexer_accept(struct lexer *lexer, int token)
{
	if (lexer->token != token)
		return false;
	lexer_advance(lexer);
	return true;
}

bool lexer_accept_word(struct lexer *lexer, const char *word)
{
	return !strcmp(lexer->lower, word) && lexer_accept(lexer, TOKEN_WORD);
}

void lexer_skip_lines(struct lexer *lexer)
{
	while (lexer_accept(lexer, '\n'))
		;
}

void lexer_init(struct lexer *lexer, FILE *in, const char *name, FILE *errors, unsigned int flags)
{
	*lexer = (struct lexer){
		.in = in,
		.errors = errors,
		.name = name,
		.flags = flags,
		.line = 1,
		.next = ' ',
		.after_next = ' ',
		.next_line = 1,
	};
	lexer_advance(lexer);
}
