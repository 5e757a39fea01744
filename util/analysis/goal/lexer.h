/* Cuts GOAL text into words, signs and ends of lines. */
#ifndef ANALYSIS_GOAL_LEXER_H
#define ANALYSIS_GOAL_LEXER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define GOAL_MAX_WORD 255

/* Besides these, the signs : + { } and the newline are tokens of their own kind. */
#define TOKEN_END 0
#define TOKEN_WORD 'w'

struct lexer {
	FILE *in, *errors;
	const char *name;
	int error; /* the first, after which there are no more tokens */

	int token;
	uint32_t line;		       /* of the token */
	char word[GOAL_MAX_WORD + 1];  /* as it was written */
	char lower[GOAL_MAX_WORD + 1]; /* in lower case; empty unless the token is a word */

	int next, after_next; /* characters */
	uint32_t next_line;
};

/* Reads the first token. */
void lexer_init(struct lexer *lexer, FILE *in, const char *name, FILE *errors);
void lexer_advance(struct lexer *lexer);

/* Unless there is an error already, prints "NAME:LINE: cause" and keeps this one. */
void lexer_fail(struct lexer *lexer, int error, uint32_t line, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Fails with "expected WHAT, not TOKEN". */
void lexer_expected(struct lexer *lexer, const char *what);

#endif /* ANALYSIS_GOAL_LEXER_H */
