/* An endpoint's place in the engine. */
#include "base/clock.h"
#include "base/log.h"
#include "engine/command.h"

#define GOODBYE_LIMIT (5 * SCHED_SECOND)
#define GOODBYE_STEP_MS 1

int sched_port_init(struct sched_port *port, struct sched_engine *engine,
		    const struct sched_core_domain *core, struct fi_info *core_info)
{
	int ret;

	port->engine = engine;
	sched_list_init(&port->entry);
	sched_list_init(&port->schedules);
	ret = sched_proto_init(&port->proto, &engine->settings, &engine->poller, core, core_info);
	if (!ret)
		ret = sched_hash_init(&port->commands);
	if (ret)
		sched_proto_close(&port->proto);
	return ret;
}

int sched_port_enable(struct sched_port *port)
{
	int ret = sched_links_enable(&port->proto.links);

	if (ret)
		return ret;
	sched_list_append(&port->engine->ports, &port->entry);
	/* The thread may have found that the other ports need no watch. */
	sched_engine_end_attendance(port->engine);
	return 0;
}

void sched_port_close(struct sched_port *port)
{
	uint64_t deadline = sched_now() + GOODBYE_LIMIT;

	sched_proto_leave(&port->proto);
	while (!sched_proto_has_left(&port->proto)) {
		if (sched_now() > deadline) {
			sched_warn(FI_LOG_EP_CTRL, "closing although a peer has not said goodbye, "
						   "so messages to it may be lost");
			break;
		}
		sched_engine_await(port->engine,
				   &(struct sched_waiter){ .driver = SCHED_IN_CONTROL_CALL,
							   .timeout_ms = GOODBYE_STEP_MS });
	}
	sched_list_remove(&port->entry);
	sched_commands_free(port);
	sched_proto_close(&port->proto);
}
