/* Finds the provider under test, and what it can do. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

int test_attr_init(struct launch_fabric_attr *attr, const char *provider, const char *node,
		   uint64_t caps)
{
	int ret = launch_fabric_attr_init(attr, NULL, TEST_CAPS | caps);

	if (ret)
		return ret;
	attr->node = node;
	attr->hints->domain_attr->mr_mode =
		FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

	/* Not attr->provider, which would put ofi_sched on top of any other provider. */
	if (provider) {
		attr->hints->fabric_attr->prov_name = strdup(provider);
		if (!attr->hints->fabric_attr->prov_name) {
			launch_fabric_attr_free(attr);
			return -FI_ENOMEM;
		}
	}
	return 0;
}

bool test_is_ofi_sched(const char *provider)
{
	return provider && strstr(provider, "ofi_sched");
}

/* The list of matches, or NULL.  A core's name stands for ofi_sched over that core. */
static struct fi_info *find_matches(const char *provider, const char *node, uint64_t caps)
{
	struct launch_fabric_attr attr;
	struct fi_info *list = NULL;

	if (test_attr_init(&attr, provider, node, caps))
		return NULL;
	if (launch_fabric_getinfo(&attr, &list)) {
		attr.provider = provider;
		if (launch_fabric_getinfo(&attr, &list))
			list = NULL;
	}
	launch_fabric_attr_free(&attr);
	return list;
}

char *test_find_provider(const char *provider, const char *node, uint64_t caps)
{
	struct fi_info *list = find_matches(provider, node, caps);
	char *name = list ? strdup(list->fabric_attr->prov_name) : NULL;

	fi_freeinfo(list);
	return name;
}

bool test_uses_tcp(const char *provider)
{
	return strstr(provider, "tcp") || strstr(provider, "net") || strstr(provider, "sockets");
}

unsigned int test_core_of(const char *provider, const char *node)
{
	struct fi_info *list = find_matches(provider, node, 0);
	unsigned int flags = 0;

	if (list && list->ep_attr->protocol == FI_SCHED_PROTO_RDMA)
		flags = TEST_RDMA | (strstr(provider, "strict;") ? TEST_STRICT : 0);
	else if (test_uses_tcp(provider))
		flags = TEST_TCP;
	fi_freeinfo(list);
	return flags;
}

bool test_may_lack(const char *provider, uint64_t caps)
{
	if (!test_is_ofi_sched(provider))
		return true;

	/* Or a capability that ofi_sched lost would only make its cases vanish. */
	return (caps & FI_ATOMIC) && !strstr(provider, "ofi_rxm") && !strstr(provider, "sockets");
}

int test_list_providers(const char *provider, const char *node)
{
	struct fi_info *list = find_matches(provider, node, 0);
	int count = 0;

	for (struct fi_info *info = list; info; info = info->next) {
		struct fi_info *first = list;

		while (strcmp(first->fabric_attr->prov_name, info->fabric_attr->prov_name) != 0)
			first = first->next;
		if (first == info) {
			puts(info->fabric_attr->prov_name);
			count++;
		}
	}
	fi_freeinfo(list);
	return count;
}
