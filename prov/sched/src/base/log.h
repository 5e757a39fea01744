/* libfabric's log, under this provider's name. */
#ifndef SCHED_LOG_H
#define SCHED_LOG_H

#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>

#include "base/compiler.h"

#define SCHED_NAME "ofi_sched"

/* The entry file fills in the functions. */
extern struct fi_provider sched_prov;

/* Out of line, so that a check on a hot path costs one branch. */
void sched_log(enum fi_log_level level, enum fi_log_subsys subsys, const char *func, int line,
	       const char *format, ...) __attribute__((cold, format(printf, 5, 6)));

#define sched_warn(subsys, ...) sched_log(FI_LOG_WARN, subsys, __func__, __LINE__, __VA_ARGS__)
#define sched_info(subsys, ...) sched_log(FI_LOG_INFO, subsys, __func__, __LINE__, __VA_ARGS__)
#define sched_debug(subsys, ...) sched_log(FI_LOG_DEBUG, subsys, __func__, __LINE__, __VA_ARGS__)

/* A warning that is shown at any log level.  The format ends its own line. */
#define sched_alert(subsys, ...) \
	fi_log(&sched_prov, FI_LOG_WARN, subsys, __func__, __LINE__, __VA_ARGS__)

/* Logs why a call is refused, and is the value for it to return. */
#define sched_refuse(subsys, err, ...) (sched_warn(subsys, __VA_ARGS__), -(err))
/* The same, for a call that controls an endpoint or a schedule. */
#define sched_refuse_ctrl(err, ...) sched_refuse(FI_LOG_EP_CTRL, err, __VA_ARGS__)

#endif
