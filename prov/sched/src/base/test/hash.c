#include <criterion/criterion.h>

#include "base/hash.h"
#include "prov/sched/test/allocator.h"

TestSuite(hash, .timeout = 60);

#define NODES 5000
#define KEYS 37

static struct sched_hash table;
static struct sched_hash_node nodes[NODES];

static uint64_t hash_at(size_t index)
{
	return sched_hash_of(index % KEYS, 0);
}

/* Node i has key i % KEYS, and all from `first` up to `end` are in the table. */
static void check_order(size_t first, size_t end)
{
	cr_assert_eq(table.count, end - first);
	for (size_t start = first; start < first + KEYS; start++) {
		size_t next = start;
		bool in_order = true;

		sched_list_for_each (at, sched_hash_bucket(&table, hash_at(start))) {
			struct sched_hash_node *node =
				container_of(at, struct sched_hash_node, entry);

			if (node->hash == hash_at(start)) {
				in_order &= (size_t)(node - nodes) == next;
				next += KEYS;
			}
		}
		cr_assert(in_order && next >= end, "key %zu, in %zu buckets", start % KEYS,
			  table.size);
	}
}

static void insert(size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		sched_hash_insert(&table, &nodes[i], hash_at(i));
}

Test(hash, equal_keys_keep_their_order_through_growth)
{
	cr_assert_eq(sched_hash_init(&table), 0);
	for (size_t oldest = 0, end = 0; end < NODES; end += 50) {
		insert(end, end + 50);
		sched_hash_remove(&table, &nodes[oldest++]);
		check_order(oldest, end + 50);
	}
	cr_assert_geq(table.size, table.count);
	sched_hash_free(&table);
}

Test(hash, works_on_without_memory_and_grows_later)
{
	size_t first_size;

	cr_assert_eq(sched_hash_init(&table), 0);
	first_size = table.size;
	fail_allocation(1, true);
	insert(0, NODES / 2);
	cr_assert_eq(table.size, first_size);
	check_order(0, NODES / 2);

	fail_allocation(0, false);
	insert(NODES / 2, NODES);
	cr_assert_geq(table.size, NODES);
	check_order(0, NODES);
	sched_hash_free(&table);
}

static void remove_and_count(struct sched_hash_node *node, void *visits)
{
	((int *)visits)[node - nodes]++;
	sched_hash_remove(&table, node);
}

Test(hash, a_walk_that_removes_visits_each_node_once)
{
	static int visits[NODES];

	cr_assert_eq(sched_hash_init(&table), 0);
	insert(0, NODES);
	sched_hash_walk(&table, remove_and_count, visits);
	for (size_t i = 0; i < NODES; i++)
		cr_assert_eq(visits[i], 1, "node %zu", i);
	check_order(0, 0);
	sched_hash_free(&table);
}
