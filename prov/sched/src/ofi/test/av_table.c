/* The AV's table against a plain array, through random insertions and removals. */
#include <criterion/criterion.h>

#include "fabtests/common/basics.h"
#include "link/inet.h"
#include "ofi/av_table.h"

#define ADDRESSES 600

TestSuite(av_table, .timeout = 60);

static struct sched_address numbered(uint32_t number)
{
	struct sockaddr_in name = { .sin_family = AF_INET,
				    .sin_port = htons(1 + number % 7),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK + number / 7) };
	struct sched_address address;

	sched_address_read(&address, &name);
	return address;
}

Test(av_table, finds_what_was_added_and_not_dropped)
{
	struct sched_av_table table = { .name_size = sizeof(struct sockaddr_in) };
	static uint32_t insertions[ADDRESSES];
	static fi_addr_t indices[ADDRESSES];
	uint64_t random = 1;

	for (int step = 0; step < 100000; step++) {
		uint32_t number = test_draw(&random, ADDRESSES);
		struct sched_address address = numbered(number), stored;
		fi_addr_t lowest_free = 0, found = sched_av_find(&table, &address);

		if (found != (insertions[number] ? indices[number] : FI_ADDR_NOTAVAIL))
			cr_assert_fail("step %d finds %ld", step, (long)found);
		if (insertions[number] && test_draw(&random, 4)) {
			cr_assert(sched_av_get(&table, found, &stored) &&
				  sched_address_equal(&stored, &address));
			cr_assert_eq(sched_av_drop(&table, found), !--insertions[number]);
			continue;
		}
		while (sched_av_has(&table, lowest_free))
			lowest_free++;
		cr_assert(sched_av_reserve(&table, 1));
		indices[number] = sched_av_add(&table, &address);
		cr_assert_eq(indices[number], insertions[number]++ ? found : lowest_free);
	}
	sched_av_free(&table);
}
