/* Intrusive circular lists.  An entry that is in no list points to itself. */
#ifndef SCHED_LIST_H
#define SCHED_LIST_H

#include <stdbool.h>

#include <rdma/fabric.h>

struct sched_list {
	struct sched_list *next;
	struct sched_list *prev;
};

static inline void sched_list_init(struct sched_list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool sched_list_empty(const struct sched_list *list)
{
	return list->next == list;
}

/* Given an entry instead of a list, this inserts before that entry. */
static inline void sched_list_append(struct sched_list *list, struct sched_list *entry)
{
	struct sched_list *last = list->prev;

	entry->next = list;
	entry->prev = last;
	last->next = entry;
	list->prev = entry;
}

/* Appends an initialised entry unless it is in a list already. */
static inline void sched_list_join(struct sched_list *list, struct sched_list *entry)
{
	if (sched_list_empty(entry))
		sched_list_append(list, entry);
}

/* Harmless on an initialised entry that is in no list. */
static inline void sched_list_remove(struct sched_list *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
	sched_list_init(entry);
}

#define sched_list_first(list, type, member) container_of((list)->next, type, member)
#define sched_list_first_or_null(list, type, member) \
	(sched_list_empty(list) ? NULL : sched_list_first(list, type, member))

/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is a name to declare. */
#define sched_list_for_each(at, list) \
	for (struct sched_list *at = (list)->next; at != (list); at = at->next)

/* The body may remove the current entry, and no other. */
#define sched_list_for_each_safe(at, list)                                              \
	for (struct sched_list *at = (list)->next, *at##_next = at->next; at != (list); \
	     at = at##_next, at##_next = at->next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
