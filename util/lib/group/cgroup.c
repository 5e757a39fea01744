/* The CPU quota that a container or a batch system has set: see cgroups(7). */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "util/lib/group/survey.h"

/* The number in that word of the file, from 0.  It is 0 for "max", and if there is none. */
static long long read_number(const char *folder, const char *name, int word)
{
	char path[PATH_MAX], words[2][32] = { "" };
	FILE *file = NULL;
	int count = 0;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path))
		file = fopen(path, "re");
	if (file) {
		count = fscanf(file, "%31s %31s", words[0], words[1]);
		fclose(file);
	}
	return word < count ? strtoll(words[word], NULL, 10) : 0;
}

static void tighten(struct cpu_pool *pool, const char *folder, bool is_v2)
{
	long long quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0), period,
		  cpus;
	struct stat status;

	if (quota <= 0)
		return;
	period = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
	if (period <= 0 || stat(folder, &status))
		return;
	cpus = MIN((quota - 1) / period + 1, UINT32_MAX);
	/* The inode is the same in every namespace, and the path is not. */
	if (!pool->cpus || cpus <= pool->cpus)
		*pool = (struct cpu_pool){ (uint32_t)status.st_ino, (uint32_t)cpus };
}

/* A quota binds all cgroups below it.  A container may see its own as the root, under any name. */
static void tighten_upwards(struct cpu_pool *pool, const char *root, const char *cgroup, bool is_v2)
{
	const char *hierarchy = is_v2 ? "" : "/cpu";
	size_t top = strlen(root) + strlen(hierarchy);
	char folder[PATH_MAX], *slash;

	if (snprintf(folder, sizeof(folder), "%s%s%s/", root, hierarchy, cgroup) >=
	    (int)sizeof(folder))
		return;
	while ((slash = strrchr(folder + top, '/'))) {
		*slash = '\0';
		tighten(pool, folder, is_v2);
	}
}

static bool lists_cpu(char *controllers)
{
	for (const char *name; (name = strsep(&controllers, ","));)
		if (!strcmp(name, "cpu"))
			return true;
	return false;
}

struct cpu_pool cgroup_quota(const char *list, const char *root)
{
	struct cpu_pool pool = { 0 };
	FILE *file = fopen(list, "re");
	char line[PATH_MAX];

	if (!file)
		return pool;
	/* NUMBER:CONTROLLERS:PATH, with no controllers for version 2. */
	while (fgets(line, sizeof(line), file)) {
		char *rest = line, *controllers;
		bool is_v2;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		if (!rest)
			continue;
		is_v2 = !*controllers;
		if (is_v2 || lists_cpu(controllers))
			tighten_upwards(&pool, root, strsep(&rest, "\n"), is_v2);
	}
	fclose(file);
	return pool;
}
