/* Tuning files.  Each test is a process, so its settings are its own. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "util/lib/coll/rules.h"
#include "util/lib/graph/graph.h"

TestSuite(tuning, .timeout = 60);

/* Each gets a name of its own, since a file is read only once. */
static int use_text(const char *text, struct coll_settings *settings)
{
	int fd = memfd_create("rows", 0);
	char path[64];

	cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	setenv("FI_SCHED_COLL_TUNING", path, 1);
	return coll_read_settings(settings);
}

static struct fisched_layout *layout_of(uint32_t size, uint32_t per_host)
{
	struct fisched_layout *layout;
	uint32_t hosts[64];

	for (uint32_t rank = 0; rank < size; rank++)
		hosts[rank] = rank / per_host;
	cr_assert_eq(fisched_layout_create(size, hosts, 0, &layout), 0);
	return layout;
}

static bool chooses(uint32_t size, uint32_t per_host, struct fisched_coll coll, const char *name)
{
	struct fisched_layout *layout = layout_of(size, per_host);
	bool is_same;

	coll.datatype = FI_UINT8;
	coll.op = FI_SUM;
	is_same = !strcmp(fisched_coll_choose(layout, &coll), name);
	fisched_layout_free(layout);
	return is_same;
}

#define CALL(name, bytes, ...) \
	((struct fisched_coll){ .kind = FISCHED_##name, .len = (bytes), __VA_ARGS__ })

Test(tuning, the_sample_comes_before_the_built_in_rows)
{
	struct fisched_layout *layout;

	setenv("FI_SCHED_COLL_TUNING", SAMPLES "/version1.tuning", 1);
	cr_expect(chooses(4, 4, CALL(ALLREDUCE, 8), "ring"));
	cr_expect(chooses(16, 16, CALL(ALLREDUCE, 1 << 20), "ring"));
	cr_expect(!chooses(2, 2, CALL(ALLREDUCE, (1 << 20) + 1), "ring"));
	cr_expect(!chooses(17, 17, CALL(ALLREDUCE, 8), "ring"));
	cr_expect(!chooses(4, 2, CALL(ALLREDUCE, 8), "ring"));
	cr_expect(!chooses(4, 4, CALL(ALLREDUCE, 8, .flags = FISCHED_COLL_ORDERED), "ring"));
	cr_expect(chooses(64, 8, CALL(ALLREDUCE, 8), "two_level_sliced"));
	cr_expect(chooses(8, 1, CALL(BCAST, 65537), "pipeline"));
	cr_expect(!chooses(8, 1, CALL(BCAST, 65536), "pipeline"));
	cr_expect(chooses(3, 1, CALL(ALLTOALLV, 0), "pairwise"));

	layout = layout_of(4, 4);
	cr_expect(coll_wants_library(layout, FISCHED_ALLREDUCE, 4096, true));
	cr_expect(!coll_wants_library(layout, FISCHED_ALLREDUCE, 4097, true));
	cr_expect(!coll_wants_library(layout, FISCHED_ALLREDUCE, 4096, false));
	fisched_layout_free(layout);

	setenv("FI_SCHED_COLL_ALGORITHM", "allreduce=flat", 1);
	cr_expect(chooses(4, 4, CALL(ALLREDUCE, 8), "flat"));
}

/* Or a rank that reuses a plan would differ from one that builds anew. */
Test(tuning, a_graph_holds_only_for_the_lengths_of_its_row)
{
	static const uint64_t cases[][3] = { { 50, 0, 99 }, { 150, 100, 200 }, { 300, 201, 0 } };
	struct coll_settings settings;
	struct fisched_layout *layout;

	cr_assert_eq(use_text("version 1\nbcast * * 100-200 knomial", &settings), 0);
	layout = layout_of(2, 2);
	for (size_t i = 0; i < countof(cases); i++) {
		struct fisched_graph *graph;

		cr_assert_eq(fisched_coll_build(layout, 0, &CALL(BCAST, cases[i][0]), NULL, &graph),
			     0);
		cr_expect_geq(graph->least_len, cases[i][1]);
		cr_expect(!cases[i][2] || graph->most_len <= cases[i][2]);
		fisched_graph_free(graph);
	}
	fisched_layout_free(layout);
}

Test(tuning, spellings_give_the_same_rows)
{
	static const char *const texts[] = {
		"\xef\xbb\xbfVersion 1\r\n\r\nAllReduce\t2-4\t*\t0-4KiB\tRecursive-Doubling #\r\n",
		"# caf\xe9\rversion 1\rallreduce 2-4 0- 0-4096b recursive_doubling",
		"version,1,,,\n\"allreduce\",2-4,*,0-4kb,recursive_doubling\n",
	};
	struct coll_settings clean, other;

	cr_assert_eq(use_text("version 1\nallreduce 2-4 * 0-4K recursive_doubling\n", &clean), 0);
	for (size_t i = 0; i < countof(texts); i++) {
		cr_assert_eq(use_text(texts[i], &other), 0, "%s", other.cause);
		cr_expect_eq(other.tuned_hash, clean.tuned_hash, "%s", texts[i]);
	}
	cr_assert_eq(use_text("version 1\nallreduce 2-4 * 0-5K recursive_doubling\n", &other), 0);
	cr_expect_neq(other.tuned_hash, clean.tuned_hash);
}

Test(tuning, errors_name_the_line_and_the_cause)
{
	static const char *const cases[][2] = {
		{ "", ":1: expected 'version 1' first" },
		{ "\xff\xfev", ":1: this is not ASCII or UTF-8" },
		{ "\nversion 2", ":2: this release reads version 1, not 2" },
		{ "version 1\ncast * * * linear",
		  ":2: there is no collective \"cast\", only barrier" },
		{ "version 1\nscan * * * ring", ":2: scan has no algorithm \"ring\", only" },
		{ "version 1\nscan * * linear", ":2: expected the bytes, such as 8" },
		{ "version 1\nscan * * *\n",
		  ":2: expected an algorithm or library before the end" },
		{ "version 1\nscan 4-2 * * library", ":2: the range 4-2 ends before it starts" },
		{ "version 1\nscan * * 1.5M library", ":2: expected the bytes" },
		{ "version 1\nscan * * 99999999T library", ":2: expected the bytes" },
		{ "version 1\nscan * * * library now", ":2: expected the end of the line" },
		{ "version 1\ngatherv * * 0-8 library",
		  ":2: the ranks of a gatherv have no length" },
	};
	struct coll_settings settings;
	struct fisched_layout *layout;

	for (size_t i = 0; i < countof(cases); i++) {
		cr_expect_eq(use_text(cases[i][0], &settings), -FI_EINVAL, "%s", cases[i][0]);
		cr_expect(settings.file_is_bad && strstr(settings.cause, cases[i][1]), "%s",
			  settings.cause);
		cr_expect_eq(fisched_layout_create(2, NULL, 0, &layout), -FI_EINVAL);
	}
}
