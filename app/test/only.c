/* SPDX-License-Identifier: BSD-3-Clause */
/* In every cmocka program: runs only the cases that SLUICE_TEST_NAME matches, if it is set. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

__attribute__((constructor)) static void filter_by_name(void)
{
	cmocka_set_test_filter(getenv("SLUICE_TEST_NAME"));
}
