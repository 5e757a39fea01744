/*
 * A mock peer that speaks the next version of the protocol.  Whoever calls first,
 * the endpoint must fail with a clear error, and say its version so that the peer can too.
 */
#include <stdio.h>
#include <unistd.h>

#include "link/shm/socket.h"
#include "link/wire.h"
#include "node.h"
#include "ofi/info.h"

TestSuite(version, .init = load_provider, .timeout = 120);

#define NEXT_VERSION (SCHED_WIRE_VERSION + 1)

/* A later hello may have any size, but starts with the same three fields. */
#define SHORTEST offsetof(struct sched_hello, flags)
#define LONGEST (sizeof(struct sched_hello) + sizeof(((struct greeting *)0)->more))

struct greeting {
	struct sched_envelope envelope;
	struct sched_hello hello;
	char more[40];
};

struct meeting {
	struct node real;
	struct node mock; /* an endpoint of the bare core */
	fi_addr_t mock_addr;
	struct sched_address real_name, mock_name;
	struct greeting said, heard;
	size_t hello_size;
	struct sched_socket listener, socket;
	struct fi_context2 send_context, recv_context;
};

/* Only a peer of another user is called over the core although it is on this host. */
static _Atomic bool users_differ;

uid_t __real_geteuid(void);

uid_t __wrap_geteuid(void)
{
	return __real_geteuid() + users_differ;
}

static void get_name(struct fid_ep *ep, struct sched_address *name)
{
	char bytes[SCHED_ADDRESS_MAX];

	assert_ok(fi_getname(&ep->fid, bytes, &(size_t){ sizeof(bytes) }));
	cr_assert(sched_address_read(name, bytes));
}

static void begin(struct meeting *meeting, struct fi_info *offer, size_t hello_size)
{
	*meeting = (struct meeting){
		.real.info = offer,
		.said.hello = { .magic = SCHED_WIRE_MAGIC, .version = NEXT_VERSION },
		.hello_size = hello_size,
	};
	assert_ok(open_fabric(offer, &meeting->real.fabric));
	open_node(&meeting->real);
	get_name(meeting->real.ep, &meeting->real_name);

	assert_ok(sched_core_info(API_VERSION, offer, NULL, &meeting->mock.info));
	assert_ok(fi_fabric(meeting->mock.info->fabric_attr, &meeting->mock.fabric, NULL));
	open_node(&meeting->mock);
	get_name(meeting->mock.ep, &meeting->mock_name);
	memcpy(meeting->said.hello.name, meeting->mock_name.bytes, SCHED_HELLO_NAME);
	assert_ok(sched_socket_listen(&meeting->listener, &meeting->mock_name));
	meeting->mock_addr = insert_name(&meeting->real, meeting->mock.ep);
}

static void start_send(struct meeting *meeting)
{
	assert_ok(fi_tsend(meeting->real.ep, "", 1, NULL, meeting->mock_addr, 0, meeting));
}

static void expect_refusal(struct meeting *meeting)
{
	void *context;
	int err = await_event(meeting->real.cq, &context);

	cr_assert_eq(err, FI_ENOPROTOOPT, "%s: %s", meeting->real.info->fabric_attr->prov_name,
		     fi_strerror(err));
	cr_assert_eq(context, meeting);
}

static void end(struct meeting *meeting)
{
	const struct sched_hello *heard = &meeting->heard.hello;
	struct sched_address name;
	char warning[256];

	cr_assert_eq(heard->magic, SCHED_WIRE_MAGIC);
	cr_assert_eq(heard->version, SCHED_WIRE_VERSION);
	cr_assert(sched_address_read(&name, heard->name));
	cr_assert(sched_address_equal(&name, &meeting->real_name));

	/* The refusal lasts, and a receive does not wait for such a peer either. */
	start_send(meeting);
	expect_refusal(meeting);
	assert_ok(fi_trecv(meeting->real.ep, NULL, 0, NULL, meeting->mock_addr, 0, 0, meeting));
	expect_refusal(meeting);
	snprintf(warning, sizeof(warning), "%s speaks version %d of the protocol, and this is %d",
		 sched_address_str(&meeting->mock_name), NEXT_VERSION, SCHED_WIRE_VERSION);
	cr_assert(has_warned(warning), "the log lacks \"%s\"", warning);

	sched_socket_close(&meeting->listener);
	close_node(&meeting->real);
	close_node(&meeting->mock);
	sched_free_info(meeting->mock.info);
}

static void await_readable(struct sched_socket *sock)
{
	cr_assert(sched_fd_wait(sock->watch.fd, hang_deadline() - sched_now()));
}

static void say_on_socket(struct meeting *meeting)
{
	assert_ok(
		sched_socket_send(&meeting->socket, &meeting->said.hello, meeting->hello_size, -1));
}

static void hear_on_socket(struct meeting *meeting)
{
	struct sched_hello *hello = &meeting->heard.hello;
	int fd;

	await_readable(&meeting->socket);
	cr_assert_eq(sched_socket_recv(&meeting->socket, hello, sizeof(*hello), &fd),
		     sizeof(*hello));
	cr_assert_eq(fd, -1);
}

static void mock_calls_on_socket(struct meeting *meeting)
{
	assert_ok(sched_socket_connect(&meeting->socket, &meeting->real_name));
	say_on_socket(meeting);
	hear_on_socket(meeting);
	sched_socket_close(&meeting->socket);
}

/* It hangs up at once, as a real peer would, which must not hide the reason. */
static void mock_answers_on_socket(struct meeting *meeting)
{
	start_send(meeting);
	await_readable(&meeting->listener);
	assert_ok(sched_socket_accept(&meeting->socket, &meeting->listener));
	hear_on_socket(meeting);
	say_on_socket(meeting);
	sched_socket_close(&meeting->socket);
	expect_refusal(meeting);
}

static void listen_on_core(struct meeting *meeting)
{
	assert_ok(fi_recv(meeting->mock.ep, &meeting->heard, sizeof(meeting->heard), NULL,
			  FI_ADDR_UNSPEC, &meeting->recv_context));
}

static void say_on_core(struct meeting *meeting)
{
	fi_addr_t real = insert_name(&meeting->mock, meeting->real.ep);
	uint64_t deadline = hang_deadline();
	ssize_t ret;

	while ((ret = fi_send(meeting->mock.ep, &meeting->said,
			      sizeof(meeting->said.envelope) + meeting->hello_size, NULL, real,
			      &meeting->send_context)) == -FI_EAGAIN &&
	       sched_now() < deadline)
		fi_cq_read(meeting->mock.cq, NULL, 0);
	assert_ok(ret);
}

static void await_mock(struct meeting *meeting)
{
	void *context;

	assert_ok(await_event(meeting->mock.cq, &context));
}

static void mock_calls_on_core(struct meeting *meeting)
{
	listen_on_core(meeting);
	say_on_core(meeting);
	await_mock(meeting);
	await_mock(meeting);
}

static void mock_answers_on_core(struct meeting *meeting)
{
	users_differ = true;
	listen_on_core(meeting);
	start_send(meeting);
	await_mock(meeting);
	say_on_core(meeting);
	await_mock(meeting);
	expect_refusal(meeting);
}

static void meet(void (*scene)(struct meeting *meeting), bool on_every_core)
{
	static const size_t sizes[] = { SHORTEST, LONGEST };
	struct fi_info *offers;

	assert_ok(get_offers(FI_DIRECTED_RECV, &offers));
	for (struct fi_info *offer = offers; offer; offer = on_every_core ? offer->next : NULL) {
		for (size_t i = 0; i < LENGTH(sizes); i++) {
			struct meeting meeting;

			begin(&meeting, offer, sizes[i]);
			scene(&meeting);
			end(&meeting);
		}
	}
	sched_free_info(offers);
}

Test(version, peer_calls_over_the_control_socket)
{
	meet(mock_calls_on_socket, false);
}

Test(version, peer_answers_over_the_control_socket)
{
	meet(mock_answers_on_socket, false);
}

Test(version, peer_calls_over_the_core)
{
	meet(mock_calls_on_core, true);
}

Test(version, peer_answers_over_the_core)
{
	meet(mock_answers_on_core, true);
}
