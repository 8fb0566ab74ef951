/* SPDX-License-Identifier: BSD-3-Clause */
/* What a local link refuses: bad arguments, folders that are not private, and bad rings. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <unistd.h>

#include "local_member.h"
#include "local_ring.h"
#include "members.h"

#define NOBODY 65534

static void expect_refusal(const char *name, const char *more, int error, const char *words)
{
	struct sluice_device *device;
	char spec[512];

	(void)snprintf(spec, sizeof(spec), "soft,local=%s%s", name, more);
	assert_refused(sluice_device_open(spec, &device), error, words);
}

static void needs_root(void)
{
	if (geteuid() == 0)
		return;
	print_message("skipped: only root can act as another user\n");
	skip();
}

static void bad_arguments_are_refused(void **state)
{
	(void)state;
	expect_refusal("a/b", "", EINVAL, "no slash");
	expect_refusal("..", "", EINVAL, "leading dot");
	expect_refusal(folder, "/a-name-so-long-that-no-socket-address-has-room-for-it-and-a-mac",
		       ENAMETOOLONG, "cut 1 characters");
	expect_refusal(folder, "/no/parent", ENOENT, "cannot make");
	expect_refusal(folder, ",port=net_null0", EINVAL, "port= and local= both");
	member_join(0, "mac=02:00:00:00:00:01");
	expect_refusal(folder, ",mac=02:00:00:00:00:01", EADDRINUSE, "leave out mac=");
	assert_int_equal(count_files(folder), 2);
}

static void a_folder_that_others_can_enter_or_redirect_is_refused(void **state)
{
	char path[96];

	(void)state;
	assert_ok(chmod(folder, 0710));
	expect_refusal(folder, "", EACCES, "chmod 700");
	assert_ok(chmod(folder, 0700));
	(void)snprintf(path, sizeof(path), "%s/alias", folder);
	assert_ok(symlink(folder, path));
	expect_refusal(path, "", ENOTDIR, "symbolic link");
	expect_refusal(path, "/", ENOTDIR, "symbolic link");
	assert_ok(unlink(path));
}

static void a_folder_that_another_user_made_is_refused(void **state)
{
	(void)state;
	needs_root();
	assert_ok(chown(folder, NOBODY, NOBODY));
	expect_refusal(folder, "", EACCES, "belongs to user 65534");
}

static bool is_hung_up(int socket)
{
	struct pollfd wait = { .fd = socket };

	return poll(&wait, 1, 0) == 1 && (wait.revents & POLLHUP);
}

/* The kernel notes the effective user at connect() and at listen(). */
static void another_user_is_turned_away_both_ways_even_from_an_open_folder(void **state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct rte_ether_addr mac = { { 2, 0, 0, 0, 0, 1 } };
	struct local_member *member, *other;
	int callers[2];

	(void)state;
	needs_root();
	assert_ok(local_join(folder, &mac, 1, &member));
	assert_ok(local_join(folder, NULL, 1, &other));
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/02:00:00:00:00:01", folder);
	assert_ok(chmod(folder, 0711) | chmod(address.sun_path, 0777));
	for (int i = 0; i < 2; i++) {
		callers[i] = socket(AF_UNIX, SOCK_SEQPACKET, 0);
		assert_ok(seteuid(i == 0 ? NOBODY : 0));
		assert_ok(connect(callers[i], &address, sizeof(address)));
	}
	int accepted = local_accept(member, 0);

	assert_true(accepted >= 0 && is_hung_up(callers[0]) && !is_hung_up(callers[1]));
	assert_int_equal(local_accept(member, 0), -EAGAIN);
	int ring = local_ring_make();
	int dialled = local_dial(other, 0, &mac, ring);

	assert_true(dialled >= 0);
	assert_ok(seteuid(NOBODY) | listen(member->listeners[0], 8));
	assert_ok(seteuid(0));
	assert_int_equal(local_dial(other, 0, &mac, ring), -EACCES);
	assert_ok(close(ring) | close(dialled) | close(accepted) | close(callers[0]) |
		  close(callers[1]));
	local_leave(member);
	local_leave(other);
}

static void expect_hang_up(const struct local_member *stranger, int fd)
{
	int socket =
		local_dial(stranger, 0, (const struct rte_ether_addr *)members[0].attr.mac, fd);
	uint64_t started = now_ms();

	assert_true(socket >= 0);
	while (!is_hung_up(socket))
		members_wait(started);
	assert_ok(close(socket) | close(fd));
}

static void memory_that_is_no_sealed_ring_is_not_mapped(void **state)
{
	int unsealed = memfd_create("unsealed", 0);
	int small = memfd_create("small", MFD_ALLOW_SEALING);
	struct local_member *stranger;

	(void)state;
	member_join(0, "");
	assert_ok(local_join(folder, NULL, 1, &stranger));
	assert_ok(ftruncate(unsealed, sizeof(struct local_ring)));
	assert_ok(ftruncate(small, 4096) | fcntl(small, F_ADD_SEALS, F_SEAL_SHRINK));
	expect_hang_up(stranger, unsealed);
	expect_hang_up(stranger, small);
	expect_hang_up(stranger, eventfd(0, 0));
	local_leave(stranger);
}

static void a_ring_of_nonsense_ends_its_channel_and_no_other(void **state)
{
	static const struct {
		uint32_t good_records, length, beyond;
	} cases[] = {
		{ 0, 64, LOCAL_RING_BYTES + 64 }, /* more than the ring holds */
		{ 0, 0, 64 },
		{ 3, 13, 64 },
		{ 3, 1000, 64 }, /* past what was written */
		{ 3, 64, 1 },
		{ 40, LOCAL_MAX_FRAME + 1, 8192 },
		{ 200, UINT32_MAX, 8192 },
		{ 1, UINT32_MAX - 63, 8192 },
	};
	struct local_member *stranger;

	(void)state;
	ends_pair(member_join(0, ""), &members[0].a, member_join(1, ""), &members[1].a, NULL,
		  &no_timeout);
	assert_ok(local_join(folder, NULL, 1, &stranger));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int fd = local_ring_make();
		uint32_t bytes = 0;
		struct local_ring *ring = local_ring_map(fd, &bytes);

		assert_non_null(ring);
		fill_pattern(ring->records, sizeof(ring->records), i);
		for (uint32_t n = 0; n < cases[i].good_records; n++) {
			*(uint32_t *)local_record_at(ring, bytes, ring->written) = LOCAL_MAX_FRAME;
			ring->written += local_record_bytes(LOCAL_MAX_FRAME);
		}
		*(uint32_t *)local_record_at(ring, bytes, ring->written) = cases[i].length;
		ring->written += cases[i].beyond;
		expect_hang_up(stranger, fd);
		local_ring_unmap(ring);
		assert_int_equal(fixture_counter(&members[0], "drop_malformed"), i + 1);
		write_and_check(&members[1].a, &members[0].a, 10000);
	}
	local_leave(stranger);
}

int test_strangers(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(bad_arguments_are_refused),
		LINK_TEST(a_folder_that_others_can_enter_or_redirect_is_refused),
		LINK_TEST(a_folder_that_another_user_made_is_refused),
		LINK_TEST(another_user_is_turned_away_both_ways_even_from_an_open_folder),
		LINK_TEST(memory_that_is_no_sealed_ring_is_not_mapped),
		LINK_TEST(a_ring_of_nonsense_ends_its_channel_and_no_other),
	};

	return cmocka_run_group_tests_name("strangers", tests, NULL, NULL);
}
