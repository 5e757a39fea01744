/* Naive forms of every collective are named. */
#include <stdlib.h>
#include <string.h>

#include "util/analysis/detect/test/scene.h"
#include "util/analysis/detect/test/support.h"

TestSuite(patterns, .timeout = 240);

Test(patterns, each_is_named)
{
	static const char *const lines[] = {
		"barrier ranks=6\n",
		"bcast root=2 bytes=16 ranks=6\n",
		"reduce root=2 bytes=16 ranks=6 op=sum type=int64\n",
		"allreduce bytes=16 ranks=6 op=sum type=int64\n",
		"gather root=2 bytes=16 ranks=6\n",
		"gatherv root=2 bytes=144 ranks=6\n",
		"scatter root=2 bytes=16 ranks=6\n",
		"scatterv root=2 bytes=144 ranks=6\n",
		"allgather bytes=16 ranks=6\n",
		"allgatherv bytes=144 ranks=6\n",
		"alltoall bytes=16 ranks=6\n",
		"alltoallv bytes=864 ranks=6\n",
		"reduce_scatter_block bytes=16 ranks=6 op=sum type=int64\n",
		"reduce_scatter bytes=144 ranks=6 op=sum type=int64\n",
		"scan bytes=16 ranks=6 op=sum type=int64\n",
		"exscan bytes=16 ranks=6 op=sum type=int64\n",
	};

	foreach_kind (kind) {
		struct pattern pattern = on_all(kind, 6);
		struct fisched_job *job = alone((struct scene){ 0 }, 6, &pattern);

		cr_expect_str_eq(detected(job), lines[kind]);
		fisched_job_free(job);
	}
}
