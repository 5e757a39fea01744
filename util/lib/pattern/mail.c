#include "util/lib/pattern/mail.h"

/* The index of the first letter whose rank is no lower. */
static size_t position(const struct bag *bag, uint32_t rank)
{
	const struct letter *letters = bag->items;
	size_t low = 0, high = bag->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (letters[middle].rank < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct letter *mail_find(const struct bag *bag, uint32_t rank)
{
	struct letter *letters = bag->items;
	size_t at = position(bag, rank);

	return at < bag->count && letters[at].rank == rank ? &letters[at] : NULL;
}

struct letter *mail_open(struct bag *bag, uint32_t rank)
{
	struct letter *letter = mail_find(bag, rank);
	struct letter *last;
	size_t at;

	if (letter)
		return letter;
	at = position(bag, rank);
	last = array_extend(bag, 1);
	if (!last)
		return NULL;
	letter = bag->items + at;
	memmove(letter + 1, letter, (size_t)(last - letter) * sizeof(*letter));
	*letter = (struct letter){ .rank = rank };
	return letter;
}

bool mail_append(struct bag *bag, uint32_t rank, const void *bytes, size_t len)
{
	struct letter *letter = mail_open(bag, rank);
	char *end = letter && len ? array_extend(&letter->bytes, len) : NULL;

	if (end)
		memcpy(end, bytes, len);
	return end || (letter && !len);
}

bool mail_replace(struct bag *bag, struct bag *changes)
{
	array_for_each (change, changes) {
		struct letter *letter = mail_open(bag, change->rank);
		struct letter old;

		if (!letter)
			return false;
		old = *letter;
		*letter = *change;
		*change = old;
	}
	mail_drop_empty(bag);
	return true;
}

void mail_drop_empty(struct bag *bag)
{
	struct letter *letters = bag->items;
	uint32_t kept = 0;

	array_for_each (letter, bag) {
		if (letter->bytes.count)
			letters[kept++] = *letter;
		else
			array_free(&letter->bytes);
	}
	bag->count = kept;
}

void mail_free(struct bag *bag)
{
	array_for_each (letter, bag)
		array_free(&letter->bytes);
	array_free(bag);
}
