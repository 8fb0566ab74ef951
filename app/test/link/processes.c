/* SPDX-License-Identifier: BSD-3-Clause */
/* Members in other processes, which sleep between frames, and are stopped and killed. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_pause.h>

#include "members.h"

#define PATIENCE_SECONDS 120
#define SILENT_WRITES 2000

struct offer {
	struct sluice_endpoint endpoint;
	uint64_t address;
	uint32_t rkey;
};

struct child {
	pid_t pid;
	struct offer offer;
};

static void swap_offers(int socket, const struct end *end, struct offer *theirs,
			const struct sluice_qp_params *params)
{
	struct offer ours = { .address = (uintptr_t)end->memory, .rkey = sluice_mr_rkey(end->mr) };
	char ready = 0;

	assert_ok(sluice_qp_endpoint(end->qp, &ours.endpoint));
	assert_int_equal(send(socket, &ours, sizeof(ours), MSG_NOSIGNAL), sizeof(ours));
	assert_int_equal(read(socket, theirs, sizeof(*theirs)), sizeof(*theirs));
	assert_ok(sluice_qp_connect(end->qp, &theirs->endpoint, params));
	assert_int_equal(send(socket, &ready, 1, MSG_NOSIGNAL), 1);
	assert_int_equal(read(socket, &ready, 1), 1);
}

/* With "flood" it writes to its parent without end. Otherwise it only serves, and sleeps. */
static void serve(bool floods)
{
	struct fixture *member = member_join(0, "");
	struct sluice_completion completion;
	struct offer parent;

	end_create(member, &member->a, NULL, NULL);
	swap_offers(STDIN_FILENO, &member->a, &parent, &no_timeout);
	fill_pattern(member->a.memory, END_BYTES, 1);
	if (floods)
		post_write(&member->a, parent.address, parent.rkey, END_BYTES);
	for (;;) {
		if (sluice_cq_poll(member->a.cq, &completion, 1) == 1)
			post_write(&member->a, parent.address, parent.rkey, END_BYTES);
		sluice_device_wait(member->device, 0, -1);
	}
}

static void poll_until_written(const struct end *from, const struct end *to)
{
	struct sluice_completion completion;

	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), 1000);
	while (sluice_cq_poll(from->cq, &completion, 1) == 0)
		sluice_device_progress(members[1].device, 0);
	assert_int_equal(completion.status, SLUICE_SUCCESS);
}

/* The kernel ends this process at any system call but those of the periodic look at its signals. */
static void work_in_silence(void)
{
	struct sock_filter only_exit[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { COUNT_OF(only_exit), only_exit };
	const struct end *from = &members[0].a, *to = &members[1].a;

	ends_pair(member_join(0, ""), &members[0].a, member_join(1, ""), &members[1].a, NULL,
		  &no_timeout);
	/* A sleep that is over leaves no cost behind. */
	poll_until_written(from, to);
	for (int i = 0; i < 2 * 4; i++) {
		assert_ok(sluice_device_wait(members[i % 2].device, 0, 0));
		fixture_idle(&members[i % 2], 0);
	}
	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
		_exit(ENOSYS);
	for (int i = 0; i < SILENT_WRITES; i++)
		poll_until_written(from, to);
	syscall(SYS_exit_group, 0);
}

/* Once its parent has written to it, it forks and dies. Its child lives as long as the socket. */
static void leave_an_orphan(void)
{
	struct fixture *member = member_join(0, "");
	struct offer parent;
	char nothing;

	end_create(member, &member->a, NULL, NULL);
	swap_offers(STDIN_FILENO, &member->a, &parent, &no_timeout);
	for (uint64_t started = now_ms(); member->a.memory[0] == 0;)
		members_wait(started);
	_exit(fork() == 0 && read(STDIN_FILENO, &nothing, 1) != 0);
}

int child_main(char **argv)
{
	cpu_set_t cpus;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(PATIENCE_SECONDS);
	(void)snprintf(folder, sizeof(folder), "%s", argv[2]);
	assert_ok(sched_getaffinity(0, sizeof(cpus), &cpus));
	assert_ok(sluice_eal_init(1, argv, 0));
	assert_ok(sched_setaffinity(0, sizeof(cpus), &cpus));
	if (strcmp(argv[3], "silent") == 0)
		work_in_silence();
	else if (strcmp(argv[3], "orphan") == 0)
		leave_an_orphan();
	else
		serve(strcmp(argv[3], "flood") == 0);
	return EXIT_FAILURE;
}

static pid_t spawn(const char *role, int socket)
{
	const char *argv[] = { "sluice-test-link", CHILD_OPTION, folder, role, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	assert_ok(posix_spawn_file_actions_init(&actions));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO));
	assert_ok(posix_spawn(&pid, "/proc/self/exe", &actions, NULL, (char **)argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

static struct child start_child(const char *role, struct end *end,
				const struct sluice_qp_params *params)
{
	struct child child;
	int sockets[2];

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	child.pid = spawn(role, sockets[1]);
	assert_ok(close(sockets[1]));
	end_destroy(end);
	end_create(&members[0], end, NULL, NULL);
	swap_offers(sockets[0], end, &child.offer, params);
	assert_ok(close(sockets[0]));
	return child;
}

static int reap(pid_t pid)
{
	int status = 0;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	return status;
}

static void kill_child(const struct child *child)
{
	assert_ok(kill(child->pid, SIGKILL));
	assert_int_equal(WTERMSIG(reap(child->pid)), SIGKILL);
}

/* A lost wake-up, at either end, runs into the alarm. */
static enum sluice_status write_asleep(const struct end *end, const struct child *child,
				       uint32_t length)
{
	struct sluice_completion completion;

	alarm(PATIENCE_SECONDS);
	post_write(end, child->offer.address, child->offer.rkey, length);
	while (sluice_cq_poll(end->cq, &completion, 1) == 0)
		assert_ok(sluice_device_wait(members[0].device, 0, -1));
	alarm(0);
	return completion.status;
}

static void two_sleepers_wake_each_other_every_time(void **state)
{
	struct end *end = &member_join(0, "")->a;
	struct child child = start_child("serve", end, &no_timeout);
	uint64_t started = now_ms();

	(void)state;
	/* The pauses sweep across the moment at which the child falls asleep. */
	for (unsigned int i = 0; i < 100 || now_ms() - started < 500; i++) {
		assert_int_equal(write_asleep(end, &child, i % 50 == 0 ? END_BYTES : 8),
				 SLUICE_SUCCESS);
		for (unsigned int pause = 0; pause < i % 200; pause++)
			rte_pause();
	}
	kill_child(&child);
	member_join(1, "");
}

static void a_killed_member_harms_nobody_and_the_next_clears_its_files(void **state)
{
	const struct sluice_qp_params brief = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 10 };
	struct fixture *member = member_join(0, "");
	struct child bystander = start_child("serve", &member->b, &no_timeout);
	unsigned int descriptors = 0;
	char same_mac[32];

	(void)state;
	for (unsigned int round = 0; round < 3; round++) {
		assert_int_equal(write_asleep(&member->b, &bystander, END_BYTES), SLUICE_SUCCESS);
		struct child victim = start_child("flood", &member->a, &brief);
		const uint8_t *mac = victim.offer.endpoint.mac;
		uint64_t started = now_ms();

		while (member->a.memory[round * END_BYTES / 3] == 0)
			members_wait(started);
		kill_child(&victim);
		assert_int_equal(write_asleep(&member->a, &victim, END_BYTES),
				 SLUICE_RETRY_EXCEEDED);
		assert_int_equal(count_files(folder), 3 * 2);
		(void)snprintf(same_mac, sizeof(same_mac), "mac=%02x:%02x:%02x:%02x:%02x:%02x",
			       mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
		ends_pair(member, &member->a, member_join(1, round == 1 ? same_mac : ""),
			  &members[1].a, NULL, &no_timeout);
		assert_int_equal(count_files(folder), 3 * 2);
		write_and_check(&member->a, &members[1].a, END_BYTES);
		member_leave(1);
		fixture_idle(member, 0);
		if (round > 0)
			assert_int_equal(count_files("/proc/self/fd"), descriptors);
		descriptors = count_files("/proc/self/fd");
	}
	kill_child(&bystander);
	member_join(1, "");
}

static void a_dead_member_is_not_taken_for_stopped_while_its_child_lives(void **state)
{
	struct end *end = &member_join(0, "")->a;
	struct child child;
	int sockets[2];

	(void)state;
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	child.pid = spawn("orphan", sockets[1]);
	end_create(&members[0], end, NULL, NULL);
	swap_offers(sockets[0], end, &child.offer, NULL);
	end->memory[0] = 1;
	assert_int_equal(write_asleep(end, &child, 8), SLUICE_SUCCESS);
	assert_int_equal(reap(child.pid), 0);
	assert_int_equal(write_asleep(end, &child, END_BYTES), SLUICE_RETRY_EXCEEDED);
	member_join(1, "");
	assert_ok(close(sockets[0]) | close(sockets[1]));
}

static void a_stopped_member_blocks_nobody_and_goes_on_later(void **state)
{
	struct fixture *member = member_join(0, "");
	struct child child = start_child("serve", &member->a, &no_timeout);

	(void)state;
	assert_ok(kill(child.pid, SIGSTOP));
	post_write(&member->a, child.offer.address, child.offer.rkey, END_BYTES / 4 * 3);
	ends_pair(member, &member->b, member_join(1, ""), &members[1].a, NULL, &no_timeout);
	write_and_check(&member->b, &members[1].a, END_BYTES);
	assert_ok(kill(child.pid, SIGCONT));
	assert_int_equal(members_await(member->a.cq).status, SLUICE_SUCCESS);
	kill_child(&child);
	member_join(2, "");
}

static void there_is_no_system_call_while_both_ends_poll(void **state)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int status = reap(spawn("silent", nothing));

	(void)state;
	assert_ok(close(nothing));
	member_join(0, "");
	if (WIFEXITED(status) && WEXITSTATUS(status) == ENOSYS) {
		print_message("skipped: this kernel refuses seccomp filters\n");
		skip();
	}
	assert_int_equal(status, 0);
}

static unsigned int count_inheritable(void)
{
	unsigned int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) == 0;
	return count;
}

static void a_forked_child_changes_nothing(void **state)
{
	unsigned int inheritable = count_inheritable();
	struct fixture *stayer = member_join(0, "");

	(void)state;
	/* The first region opens what watches for unmapping. */
	end_create(stayer, &stayer->a, NULL, NULL);
	unsigned int descriptors = count_files("/proc/self/fd");

	ends_pair(stayer, &stayer->a, member_join(1, ""), &members[1].a, NULL, &no_timeout);
	write_and_check(&stayer->a, &members[1].a, 100);
	assert_int_equal(count_inheritable(), inheritable);
	for (int lingers = 0; lingers < 2; lingers++) {
		struct child child = { .pid = fork() };

		if (child.pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(lingers ? pause() : 0);
		}
		if (!lingers)
			assert_int_equal(reap(child.pid), 0);
		write_and_check(&stayer->a, &members[1].a, END_BYTES);
		if (!lingers)
			continue;
		/* It has copies of every socket, yet leaving is seen. */
		member_leave(1);
		fixture_idle(stayer, 0);
		assert_int_equal(count_files("/proc/self/fd"), descriptors);
		kill_child(&child);
	}
}

int test_processes(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(two_sleepers_wake_each_other_every_time),
		LINK_TEST(a_killed_member_harms_nobody_and_the_next_clears_its_files),
		LINK_TEST(a_dead_member_is_not_taken_for_stopped_while_its_child_lives),
		LINK_TEST(a_stopped_member_blocks_nobody_and_goes_on_later),
		LINK_TEST(there_is_no_system_call_while_both_ends_poll),
		LINK_TEST(a_forked_child_changes_nothing),
	};

	return cmocka_run_group_tests_name("processes", tests, NULL, NULL);
}
