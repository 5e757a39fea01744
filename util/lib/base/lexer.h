/* Cuts a user's text file into words, signs and ends of lines, however it was saved. */
#ifndef BASE_LEXER_H
#define BASE_LEXER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define LEXER_MAX_WORD 255

/* Besides these, the signs : + { } and the newline are tokens of their own kind. */
#define TOKEN_END 0
#define TOKEN_WORD 'w'
#define TOKEN_STRING '"'

enum lexer_flags {
	LEXER_TABLE = 1 << 0, /* # starts a comment, and commas, semicolons and quotes are blank */
	LEXER_STRINGS = 1 << 1, /* in double quotes, where a backslash quotes the next character */
};

struct lexer {
	FILE *in, *errors;
	const char *name;
	unsigned int flags;
	int error; /* the first, after which there are no more tokens */

	int token;
	uint32_t line;			/* of the token */
	char word[LEXER_MAX_WORD + 1];	/* as it was written */
	char lower[LEXER_MAX_WORD + 1]; /* in lower case; empty unless the token is a word */

	int next, after_next; /* characters */
	uint32_t next_line;
};

/* Reads the first token. */
void lexer_init(struct lexer *lexer, FILE *in, const char *name, FILE *errors, unsigned int flags);
void lexer_advance(struct lexer *lexer);

/* Each moves past the token if it is that one.  The word is in lower case. */
bool lexer_accept(struct lexer *lexer, int token);
bool lexer_accept_word(struct lexer *lexer, const char *word);
void lexer_skip_lines(struct lexer *lexer);

/* Unless there is an error already, prints "NAME:LINE: cause" and keeps this one. */
void lexer_fail(struct lexer *lexer, int error, uint32_t line, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Fails with "expected WHAT, not TOKEN". */
void lexer_expected(struct lexer *lexer, const char *what);

#endif /* BASE_LEXER_H */
