#include "util/lib/pattern/mail.h"

/* The index of the first letter whose rank is no lower. */
static size_t position(const struct vec *bag, uint32_t rank)
{
	const struct letter *letters = bag->data;
	size_t low = 0, high = vec_count(bag, struct letter);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (letters[middle].rank < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct letter *mail_find(const struct vec *bag, uint32_t rank)
{
	struct letter *letters = bag->data;
	size_t at = position(bag, rank);

	return at < vec_count(bag, struct letter) && letters[at].rank == rank ? &letters[at] : NULL;
}

struct letter *mail_open(struct vec *bag, uint32_t rank)
{
	struct letter *letter = mail_find(bag, rank);
	struct letter *last;
	size_t at;

	if (letter)
		return letter;
	at = position(bag, rank);
	last = vec_grow(bag, sizeof(*letter));
	if (!last)
		return NULL;
	letter = (struct letter *)bag->data + at;
	memmove(letter + 1, letter, (size_t)(last - letter) * sizeof(*letter));
	*letter = (struct letter){ .rank = rank };
	return letter;
}

bool mail_append(struct vec *bag, uint32_t rank, const void *bytes, size_t len)
{
	struct letter *letter = mail_open(bag, rank);

	return letter && vec_append(&letter->bytes, bytes, len);
}

bool mail_replace(struct vec *bag, struct vec *changes)
{
	vec_for_each (struct letter, change, changes) {
		struct letter *letter = mail_open(bag, change->rank);

		if (!letter)
			return false;
		vec_free(&letter->bytes);
		letter->bytes = change->bytes;
		change->bytes = (struct vec){ 0 };
	}
	mail_drop_empty(bag);
	return true;
}

void mail_drop_empty(struct vec *bag)
{
	struct letter *letters = bag->data;
	size_t kept = 0;

	vec_for_each (struct letter, letter, bag) {
		if (letter->bytes.len)
			letters[kept++] = *letter;
		else
			vec_free(&letter->bytes);
	}
	bag->len = kept * sizeof(*letters);
}

void mail_free(struct vec *bag)
{
	vec_for_each (struct letter, letter, bag)
		vec_free(&letter->bytes);
	vec_free(bag);
}
