/*
 * Turning a tree of nodes into a graph.  A node's commands lie between an entry
 * vertex and an exit vertex, so that edges grow with the tree and not as its square.
 */
#include "base/log.h"
#include "engine/schedule.h"

struct node {
	struct sched_hash_node by_address;
	struct sched_list entry;
	const struct fi_sched_ops *ops;
	uint32_t first_vertex; /* its entry, if it has one */
};

struct tree {
	const struct fi_sched_ops *root;
	struct sched_hash by_address;
	struct sched_list nodes;
	size_t num_commands;
	size_t num_children;
	size_t num_vertices;
	struct fi_sched_edge *edges;
	size_t num_edges;
};

/* The root's commands need no entry, nor does a leaf need an exit. */
static bool has_entry(const struct tree *tree, const struct fi_sched_ops *ops)
{
	return ops != tree->root || !ops->num_ops;
}

static bool has_exit(const struct fi_sched_ops *ops)
{
	return ops->num_ops > 1 && ops->num_edges;
}

static struct node *find_node(struct tree *tree, const struct fi_sched_ops *ops)
{
	sched_list_for_each (
		at, sched_hash_bucket(&tree->by_address, sched_hash_of((uintptr_t)ops, 0))) {
		struct node *node = container_of(at, struct node, by_address.entry);

		if (node->ops == ops)
			return node;
	}
	return NULL;
}

static int add_node(struct tree *tree, const struct fi_sched_ops *ops)
{
	struct node *node;

	tree->num_commands += ops->num_ops;
	tree->num_children += ops->num_edges;
	if (tree->num_commands > SCHED_MAX_COMMANDS ||
	    tree->by_address.count == SCHED_MAX_COMMANDS || ops->num_edges >= SCHED_MAX_COMMANDS ||
	    tree->num_children > SCHED_MAX_EDGES)
		return sched_refuse_ctrl(
			FI_E2BIG,
			"the tree is past the limits of %zu commands or nodes, and %zu edges",
			SCHED_MAX_COMMANDS, SCHED_MAX_EDGES);
	if ((ops->num_ops && !ops->ops) || (ops->num_edges && !ops->edges))
		return sched_refuse_ctrl(FI_EINVAL,
					 "node %p has a NULL array of commands or of children",
					 (const void *)ops);
	node = malloc(sizeof(*node));
	if (!node)
		return sched_refuse_ctrl(FI_ENOMEM, "no memory for the schedule");

	node->ops = ops;
	node->first_vertex = (uint32_t)tree->num_vertices;
	tree->num_vertices += has_entry(tree, ops) + (size_t)ops->num_ops + has_exit(ops);
	sched_hash_insert(&tree->by_address, &node->by_address, sched_hash_of((uintptr_t)ops, 0));
	sched_list_append(&tree->nodes, &node->entry);
	return 0;
}

/* Breadth first: the list grows while it is walked. */
static int find_nodes(struct tree *tree)
{
	int ret = add_node(tree, tree->root);

	sched_list_for_each (at, &tree->nodes) {
		const struct fi_sched_ops *ops = container_of(at, struct node, entry)->ops;

		for (uint32_t i = 0; i < ops->num_edges && !ret; i++) {
			if (&ops->edges[i] == tree->root)
				ret = sched_refuse_ctrl(FI_EINVAL, "the dependencies form a cycle");
			else if (!find_node(tree, &ops->edges[i]))
				ret = add_node(tree, &ops->edges[i]);
		}
	}
	return ret;
}

static void add_edge(struct tree *tree, uint32_t before, uint32_t after)
{
	tree->edges[tree->num_edges++] = (struct fi_sched_edge){ .before = before, .after = after };
}

static int place_node(struct sched_schedule *schedule, struct tree *tree, const struct node *node)
{
	const struct fi_sched_ops *ops = node->ops;
	uint32_t first = node->first_vertex + has_entry(tree, ops);
	uint32_t last = first + ops->num_ops + has_exit(ops) - 1;

	for (uint32_t i = 0; i < ops->num_ops; i++) {
		int ret = sched_setup_take(schedule, first + i, &ops->ops[i]);

		if (ret)
			return ret;
		schedule->graph.vertices[first + i].joins_node = i;
		if (has_entry(tree, ops))
			add_edge(tree, node->first_vertex, first + i);
		if (has_exit(ops))
			add_edge(tree, first + i, last);
	}
	for (uint32_t i = 0; i < ops->num_edges; i++)
		add_edge(tree, last, find_node(tree, &ops->edges[i])->first_vertex);
	return 0;
}

static int compile(struct sched_schedule *schedule, struct tree *tree, uint64_t flags)
{
	size_t most_edges = 2 * tree->num_commands + tree->num_children;
	int ret = sched_setup_begin(schedule, tree->num_vertices, most_edges, flags);

	if (ret)
		return ret;
	tree->edges = calloc(most_edges + 1, sizeof(*tree->edges));
	if (!tree->edges)
		ret = sched_refuse_ctrl(FI_ENOMEM, "no memory for the schedule");
	for (struct sched_list *at = tree->nodes.next; at != &tree->nodes && !ret; at = at->next)
		ret = place_node(schedule, tree, container_of(at, struct node, entry));
	if (!ret)
		sched_setup_connect(&schedule->graph, tree->edges, tree->num_edges);
	free(tree->edges);
	return sched_setup_end(schedule, flags, ret);
}

int sched_setup_tree(struct sched_schedule *schedule, const struct fi_sched_ops *root,
		     uint64_t flags)
{
	struct tree tree = { .root = root };
	int ret;

	if (!root)
		return sched_setup_graph(schedule, NULL, 0, NULL, 0, flags);
	sched_list_init(&tree.nodes);
	ret = sched_hash_init(&tree.by_address);
	if (!ret)
		ret = find_nodes(&tree);
	if (!ret)
		ret = compile(schedule, &tree, flags);
	sched_list_for_each_safe (at, &tree.nodes)
		free(container_of(at, struct node, entry));
	sched_hash_free(&tree.by_address);
	return ret;
}
