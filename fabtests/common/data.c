/* Reproducible payloads. */
#include <string.h>

#include "test.h"

/* Continues the sequence, so every piece but the last must be whole words. */
static void fill_from(uint64_t *state, char *buf, size_t len)
{
	uint64_t word;

	for (; len >= sizeof(word); len -= sizeof(word), buf += sizeof(word)) {
		word = test_random(state);
		memcpy(buf, &word, sizeof(word));
	}
	if (len) {
		word = test_random(state);
		memcpy(buf, &word, len);
	}
}

void test_fill(void *buf, size_t len, uint64_t key)
{
	fill_from(&key, buf, len);
}

void *test_alloc_filled(struct test *t, size_t len, uint64_t key)
{
	void *buf = test_alloc(t, len);

	test_fill(buf, len, key);
	return buf;
}

static void check_piece(const char *file, int line, const unsigned char *got,
			const unsigned char *want, size_t len, size_t offset)
{
	if (!len || !memcmp(got, want, len))
		return;
	for (size_t i = 0; i < len; i++) {
		if (got[i] != want[i])
			test_fail_at(file, line, "byte %zu is %#04x, not %#04x", offset + i, got[i],
				     want[i]);
	}
	test_fail_at(file, line, "the buffer changed while it was checked");
}

void test_check_bytes(const char *file, int line, const void *got, const void *want, size_t len)
{
	check_piece(file, line, got, want, len, 0);
}

void test_check_fill(const char *file, int line, const void *buf, size_t len, uint64_t key)
{
	unsigned char want[4096];

	for (size_t done = 0; done < len; done += sizeof(want)) {
		size_t piece = len - done < sizeof(want) ? len - done : sizeof(want);

		fill_from(&key, (char *)want, piece);
		check_piece(file, line, (const unsigned char *)buf + done, want, piece, done);
	}
}
