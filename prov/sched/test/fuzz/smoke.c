/* The fuzz target on random scripts, for every build and with no libFuzzer. */
#include <criterion/criterion.h>

#include "fuzz.h"
#include "prov/sched/test/random.h"

Test(fuzz, random_scripts_break_no_invariant, .timeout = 120)
{
	for (int i = 0; i < 1000; i++) {
		uint8_t script[300];

		/* Small bytes make for well-formed frames, and so for longer conversations. */
		for (size_t j = 0; j < sizeof(script); j++)
			script[j] = (uint8_t)random_below(random_below(4) ? 64 : 256);
		LLVMFuzzerTestOneInput(script, sizeof(script));
	}
	cr_assert(tally.sent && tally.rejected && tally.pieces);
	for (enum role role = 0; role < ROLES; role++)
		cr_assert(tally.received[role], "no script got a message from peer %d", role);
}
