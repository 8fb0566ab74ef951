/* SPDX-License-Identifier: BSD-3-Clause */
/* The claim by which a device keeps others off its kernel interface. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interface.h"
#include "topics.h"

/* A tap's claim is only a name, so no interface is made. */
static void a_forked_child_does_not_keep_a_claim(void **state)
{
	struct interface first = INTERFACE_NONE, second = INTERFACE_NONE;
	char arguments[32], byte = 0;
	int ready[2];

	(void)state;
	(void)snprintf(arguments, sizeof(arguments), "iface=t%d", getpid());
	assert_ok(interface_open(&first, "net_tap0", arguments) | pipe(ready));
	pid_t child = fork();

	if (child == 0)
		_exit(write(ready[1], &byte, 1) == 1 && sleep(60) == 0);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	int while_open = interface_open(&second, "net_tap0", arguments);

	interface_close(&second);
	interface_close(&first);
	int once_closed = interface_open(&second, "net_tap0", arguments);

	interface_close(&second);
	assert_ok(kill(child, SIGKILL) | close(ready[0]) | close(ready[1]));
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_int_equal(while_open, -EBUSY);
	assert_ok(once_closed);
}

int test_claims(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_forked_child_does_not_keep_a_claim) };

	return cmocka_run_group_tests_name("claims", tests, NULL, NULL);
}
