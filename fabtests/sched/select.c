/* fi_sched_test_select: when ofi_sched is offered, and its settings. */
#include <stdlib.h>

#include "refusal.h"

#define LAYER ";ofi_sched"

/* The providers for these hints, or NULL. */
static struct fi_info *find(struct test *t, const char *provider, uint64_t caps)
{
	struct fi_fabric_attr *fabric = t->attr.hints->fabric_attr;
	struct fi_info *list = NULL;
	int ret;

	free(fabric->prov_name);
	fabric->prov_name = provider ? strdup(provider) : NULL;
	t->attr.hints->caps = caps;
	ret = launch_fabric_getinfo(&t->attr, &list);
	CHECK(!ret || ret == -FI_ENODATA);
	return ret ? NULL : list;
}

static struct fi_info *find_without_hints(void)
{
	struct fi_info *list;

	CHECK_OK(fi_getinfo(LAUNCH_FI_VERSION, NULL, NULL, 0, NULL, &list));
	return list;
}

/* Frees the list, which must not be empty.  Either all are layered, or none. */
static void check_layered(struct fi_info *list, const char *prefix, bool layered)
{
	CHECK(list);
	for (struct fi_info *info = list; info; info = info->next) {
		const char *name = info->fabric_attr->prov_name;
		const char *layer = strstr(name, LAYER);

		if (strncmp(name, prefix, strlen(prefix)) != 0 ||
		    (layer && !strcmp(layer, LAYER)) != layered)
			FAIL("%s was offered", name);
		CHECK(!layered || info->ep_attr->type == FI_EP_RDM);
		CHECK(layered || !(info->caps & FI_SCHEDULE));
	}
	fi_freeinfo(list);
}

static void never_offered_unasked(struct test *t)
{
	check_layered(find_without_hints(), "", false);
	check_layered(find(t, NULL, 0), "", false);
	check_layered(find(t, NULL, FI_TAGGED), "", false);
	check_layered(find(t, "tcp", FI_TAGGED), "tcp", false);
	check_layered(find(t, "sockets", FI_TAGGED), "sockets", false);
}

/* The cores, fastest first.  The native TCP transport is "net" in 1.17, and "tcp" since. */
static const char *layered_name(int place)
{
	if (place)
		return place == 1 ? "tcp;ofi_rxm" LAYER : "sockets" LAYER;
	return FI_VERSION_LT(fi_version(), FI_VERSION(1, 18)) ? "net" LAYER : "tcp" LAYER;
}

#define CORES 3

static void every_core_and_the_fastest_first(struct test *t)
{
	struct fi_info *list = find(t, NULL, TEST_CAPS);
	struct fi_info *info = list;

	while (info && info->ep_attr->protocol == FI_SCHED_PROTO_RDMA)
		info = info->next;
	for (int place = 0; place < CORES; place++) {
		const char *name = layered_name(place);

		if (!info || strcmp(info->fabric_attr->prov_name, name) != 0)
			FAIL("%s is not in place %d", name, place + 1);
		for (; info && !strcmp(info->fabric_attr->prov_name, name); info = info->next)
			CHECK_EQ(info->caps & TEST_CAPS, TEST_CAPS);
	}
	CHECK(!info);
	fi_freeinfo(list);
}

static void offered_by_name(struct test *t)
{
	for (int place = 0; place < CORES; place++) {
		check_layered(find(t, layered_name(place), FI_TAGGED), "", true);
		check_layered(find(t, layered_name(place), TEST_CAPS), "", true);
		CHECK(!find(t, layered_name(place), TEST_CAPS | FI_TRIGGER));
	}
	check_layered(find(t, "sockets" LAYER, 0), "sockets", true);
	CHECK(!find(t, "ofi_mrail" LAYER, TEST_CAPS));
	check_layered(find(t, "udp" LAYER, TEST_CAPS), "udp", true);

	t->attr.hints->ep_attr->type = FI_EP_MSG;
	CHECK(!find(t, NULL, FI_MSG | FI_SCHEDULE));
}

static void set_provider_variable(struct test *t)
{
	CHECK_OK(setenv("FI_PROVIDER", t->arg, 1));
}

static void variable_picks_the_core(struct test *t)
{
	check_layered(find(t, NULL, FI_TAGGED), t->arg, false);
	check_layered(find(t, NULL, TEST_CAPS), t->arg, true);
	test_open(t);
	check_usable(t);
}

static void variable_names_the_layer(struct test *t)
{
	check_layered(find(t, NULL, TEST_CAPS), t->arg, true);
	check_layered(find(t, NULL, FI_TAGGED), t->arg, true);
	check_layered(find_without_hints(), t->arg, true);
	test_open(t);
	check_usable(t);
}

static void bare_core_has_no_schedules(struct test *t)
{
	struct fi_sched_recv_info info;
	struct fi_msg_tagged msg = { 0 };
	struct fi_context cmd;
	struct fid_sched *sched;
	struct fid_ep *ep;

	check_layered(find(t, t->arg, FI_TAGGED), t->arg, false);
	test_open(t);
	ep = t->fab.ep;

	CHECK_EQ(fi_sched_open(ep, &sched, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_atomic_send(ep, &msg, FI_INT32, FI_SUM, 0), -FI_ENOSYS);
	CHECK_EQ(fi_atomic_recv(ep, &msg, NULL, 0), -FI_ENOSYS);
	CHECK_EQ(fi_sched_noop(ep, &cmd), -FI_ENOSYS);
	CHECK_EQ(fi_sched_copy(ep, NULL, NULL, 0, &cmd), -FI_ENOSYS);
	CHECK_EQ(fi_sched_reduce(ep, NULL, NULL, NULL, 0, FI_INT32, FI_SUM, &cmd), -FI_ENOSYS);
	CHECK_EQ(fi_sched_call(ep, NULL, NULL, 0, &cmd), -FI_ENOSYS);
	CHECK_EQ(fi_sched_call_done(ep, &cmd, 0), -FI_ENOSYS);
	CHECK_EQ(fi_sched_query_op(ep, FI_INT32, FI_SUM, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_sched_query_recv(ep, &cmd, &info), -FI_ENOSYS);
	CHECK_EQ(fi_sched_query_local(ep, 0), -FI_ENOSYS);
	CHECK_EQ(fi_sched_dump(ep, NULL, 0), -FI_ENOSYS);
}

static void settings_are_listed(struct test *t)
{
	static const char *const names[] = {
		"FI_OFI_SCHED_SHM",
		"FI_OFI_SCHED_PEER_TIMEOUT",
		"FI_OFI_SCHED_PROGRESS_THREAD",
		"FI_OFI_SCHED_PROGRESS_AFFINITY",
		"FI_OFI_SCHED_RMA_FROM",
		"FI_OFI_SCHED_STALL_REPORT",
		"FI_OFI_SCHED_TRACE",
	};
	struct fi_param *params;
	int count;

	(void)t;
	CHECK_OK(fi_getparams(&params, &count));
	for (size_t i = 0; i < TEST_COUNT(names); i++) {
		int at = 0;

		while (at < count && strcmp(params[at].name, names[i]) != 0)
			at++;
		if (at == count || !strstr(params[at].help_string, "default"))
			FAIL("%s is not listed with its default", names[i]);
	}
	fi_freeparams(params);
}

static void bad_settings_fail_the_domain(struct test *t)
{
	static const struct {
		const char *name, *value, *cause;
	} inputs[] = {
		{ "FI_OFI_SCHED_PROGRESS_AFFINITY", "first", "affinity" },
		{ "FI_OFI_SCHED_PROGRESS_AFFINITY", "3-1", "affinity" },
		{ "FI_OFI_SCHED_PROGRESS_AFFINITY", "0,", "affinity" },
		{ "FI_OFI_SCHED_PROGRESS_AFFINITY", "99999", "affinity" },
		{ "FI_OFI_SCHED_PEER_TIMEOUT", "-1", "peer_timeout" },
		{ "FI_OFI_SCHED_STALL_REPORT", "soon", "stall_report" },
		{ "FI_OFI_SCHED_RMA_FROM", "64k", "rma_from" },
		{ "FI_OFI_SCHED_SHM", "maybe", "shm" },
	};
	struct fid_domain *domain;
	struct fi_info *info;

	for (size_t i = 0; i < TEST_COUNT(inputs); i++) {
		CHECK_OK(setenv(inputs[i].name, inputs[i].value, 1));
		CHECK_REFUSED(t, fi_domain(t->fab.fabric, t->fab.info, &domain, NULL), FI_EINVAL,
			      inputs[i].cause);
		test_log_clear();
		CHECK_OK(launch_fabric_getinfo(&t->attr, &info));
		fi_freeinfo(info);
		CHECK_EQ(test_log_count(inputs[i].cause), 0);
		CHECK_OK(unsetenv(inputs[i].name));
	}
	CHECK_OK(fi_domain(t->fab.fabric, t->fab.info, &domain, NULL));
	CHECK_OK(fi_close(&domain->fid));
	check_usable(t);
}

#define QUERY (TEST_OFI_SCHED | TEST_NO_ENDPOINT | TEST_QUICK)

#define VARIABLE_CASE(function, suffix, value, extra)                                            \
	{                                                                                        \
		.name = #function "_" suffix, .run = (function), .ranks = 1,                     \
		.flags = TEST_OFI_SCHED | TEST_COLD | (extra), .prepare = set_provider_variable, \
		.arg = (value)                                                                   \
	}

#define BARE_CASE(suffix, core)                                                                \
	{                                                                                      \
		.name = "bare_" suffix "_has_no_schedules", .run = bare_core_has_no_schedules, \
		.ranks = 1, .flags = QUERY, .arg = (core)                                      \
	}

static const struct test_case cases[] = {
	VARIABLE_CASE(variable_picks_the_core, "tcp", "tcp", 0),
	VARIABLE_CASE(variable_picks_the_core, "sockets", "sockets", 0),
	VARIABLE_CASE(variable_names_the_layer, "rxm", "tcp;ofi_rxm" LAYER, 0),
	VARIABLE_CASE(variable_names_the_layer, "sockets", "sockets" LAYER, TEST_QUICK),
	TEST_CASE(never_offered_unasked, 1, QUERY),
	TEST_CASE(every_core_and_the_fastest_first, 1, QUERY),
	TEST_CASE(offered_by_name, 1, QUERY),
	BARE_CASE("tcp", "tcp"),
	BARE_CASE("sockets", "sockets"),
	TEST_CASE(settings_are_listed, 1, QUERY),
	REFUSAL_CASE(bad_settings_fail_the_domain, TEST_OFI_SCHED | TEST_QUICK),
};

TEST_MAIN(cases)
