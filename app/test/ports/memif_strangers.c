/* SPDX-License-Identifier: BSD-3-Clause */
/* Clients of the test's own making, which get the handshake wrong. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "memif_protocol.h"
#include "topics.h"

#define REGION_BYTES 4096
#define NOBODY 65534

enum mistake { UNSEALED, SHORT, OUTSIDE, UNALIGNED, NO_COOKIE, PIPE, NO_RINGS, MISTAKES };

static struct memif_message answer;

static int call(bool is_abstract)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + is_abstract, sizeof(address.sun_path) - 1,
			      "%s/link", folder);
	int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	assert_ok(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 60 },
			     sizeof(struct timeval)));
	assert_ok(connect(server, (struct sockaddr *)&address,
			  offsetof(struct sockaddr_un, sun_path) + length + 1));
	assert_int_equal(recv(server, &answer, sizeof(answer), 0), sizeof(answer));
	assert_int_equal(answer.type, MEMIF_HELLO);
	return server;
}

/* Closes `fd`, which goes with the message unless it is -1. Returns whether that was taken. */
static bool say(int server, struct memif_message message, int fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control = { .room = { 0 } };
	struct msghdr header = { .msg_iov = &(struct iovec){ &message, sizeof(message) },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd >= 0 ? sizeof(control) : 0 };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	assert_int_equal(sendmsg(server, &header, MSG_NOSIGNAL), sizeof(message));
	if (fd >= 0)
		close(fd);
	assert_int_equal(recv(server, &answer, sizeof(answer), 0), sizeof(answer));
	return answer.type != MEMIF_DISCONNECT;
}

static bool introduce(int server)
{
	return say(server, (struct memif_message){ MEMIF_INIT, .init.version = MEMIF_VERSION }, -1);
}

static int region_with(enum mistake mistake)
{
	int fd = memfd_create("stranger", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	uint32_t cookie = mistake == NO_COOKIE ? 0 : MEMIF_COOKIE;

	assert_int_equal(write(fd, &cookie, sizeof(cookie)), sizeof(cookie));
	assert_ok(ftruncate(fd, REGION_BYTES - (mistake == SHORT)));
	assert_ok(fcntl(fd, F_ADD_SEALS, mistake == UNSEALED ? F_SEAL_GROW : F_SEAL_SHRINK));
	return fd;
}

static int interrupt_with(enum mistake mistake)
{
	int ends[2];

	if (mistake != PIPE)
		return eventfd(0, EFD_CLOEXEC);
	assert_ok(pipe2(ends, O_CLOEXEC));
	close(ends[0]);
	return ends[1];
}

static bool connect_with(int server, enum mistake mistake)
{
	struct memif_message region = { MEMIF_ADD_REGION, .region.bytes = REGION_BYTES };
	struct memif_message ring = { MEMIF_ADD_RING, .ring.offset = mistake == UNALIGNED };

	ring.ring.log_slots = mistake == OUTSIDE ? 8 : 1;
	return introduce(server) && say(server, region, region_with(mistake)) &&
	       say(server, ring, interrupt_with(mistake)) &&
	       say(server, (struct memif_message){ .type = MEMIF_CONNECT }, -1);
}

static void each_mistake_is_refused_with_its_cause(void **state __rte_unused)
{
	static const char *const causes[MISTAKES] = {
		[UNSEALED] = "sealed memfd",    [SHORT] = "of its size", [OUTSIDE] = "does not fit",
		[UNALIGNED] = "does not fit",   [NO_COOKIE] = "cookie",  [PIPE] = "no eventfd",
		[NO_RINGS] = "a ring each way",
	};
	unsigned int descriptors = count_files("/proc/self/fd");

	memif_member(SERVER, "");
	for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
		int server = call(false);

		assert_false(connect_with(server, mistake));
		assert_contains(answer.disconnect.reason, causes[mistake]);
		close(server);
	}
	close(call(false));
	memif_member(CLIENT, "");
	int second = call(false);

	assert_false(introduce(second));
	assert_contains(answer.disconnect.reason, "another client");
	close(second);
	check_link();
	member_leave(CLIENT);
	member_leave(SERVER);
	assert_int_equal(count_files("/proc/self/fd"), descriptors);
}

static void an_abstract_socket_needs_a_secret_for_another_user(void **state __rte_unused)
{
	char arguments[128];

	if (geteuid() != 0) {
		print_message("skipped: only root can act as another user\n");
		skip();
	}
	(void)snprintf(arguments, sizeof(arguments), "port=[net_memif0,role=server,socket=%s/link]",
		       folder);
	fixture_open(&members[SERVER], arguments);
	assert_ok(seteuid(NOBODY));
	int server = call(true);

	assert_ok(seteuid(0));
	assert_false(introduce(server));
	assert_contains(answer.disconnect.reason, "two users need a secret=");
	close(server);
}

int test_memif_strangers(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(each_mistake_is_refused_with_its_cause),
		LINK_TEST(an_abstract_socket_needs_a_secret_for_another_user),
	};

	return cmocka_run_group_tests_name("strangers", tests, NULL, NULL);
}
