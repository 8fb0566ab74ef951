/* SPDX-License-Identifier: BSD-3-Clause */
/* A verbs program under sluice-run, with a filter that refuses userfaultfd() as a container's does.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../addresses.h"
#include "../verbs/ends.h"

#define BYTES ((size_t)END_BYTES)
#define FRESH (MAP_PRIVATE | MAP_ANONYMOUS)

static uint8_t *map(void *address, size_t length, int flags)
{
	void *bytes = mmap(address, length, PROT_READ | PROT_WRITE, FRESH | flags, -1, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);
	return bytes;
}

/* The region is the middle third of a mapping. */
static void expect_write(void (*change)(uint8_t *region), enum ibv_wc_status status)
{
	uint8_t *region = map(secluded_address(3 * BYTES), 3 * BYTES, 0) + BYTES;
	struct end a, b;

	ends_pair(&a, &b);
	struct ibv_mr *mr = ibv_reg_mr(b.pd, region, BYTES, EVERY_RIGHT);

	assert_non_null(mr);
	a.peer.rkey = mr->rkey;
	a.peer.address = (uintptr_t)region;
	change(region);
	memset(a.memory, 1, BYTES);
	assert_int_equal(end_operate(&a, IBV_WR_RDMA_WRITE, BYTES), status);
	assert_int_equal(memchr(region, 1, BYTES) != NULL, status == IBV_WC_SUCCESS);
	end_close(&a);
	end_close(&b);
}

static void unmap(uint8_t *region)
{
	assert_ok(munmap(region, BYTES));
	map(region, BYTES, MAP_FIXED_NOREPLACE);
}

static void map_over(uint8_t *region)
{
	map(region, BYTES, MAP_FIXED);
}

static void grow_and_move(uint8_t *region)
{
	assert_ptr_not_equal(mremap(region, BYTES, 2 * BYTES, MREMAP_MAYMOVE), MAP_FAILED);
	map(region, BYTES, MAP_FIXED_NOREPLACE);
}

static void shrink(uint8_t *region)
{
	assert_ptr_equal(mremap(region - BYTES, 2 * BYTES, BYTES, 0), region - BYTES);
	map(region, BYTES, MAP_FIXED_NOREPLACE);
}

static void move_onto(uint8_t *region)
{
	assert_ptr_equal(
		mremap(map(NULL, BYTES, 0), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, region),
		region);
}

static void leave_in_place(uint8_t *region)
{
	assert_int_equal(munmap(region + 1, BYTES), -1);
	assert_ptr_equal(mmap(region, BYTES, PROT_READ, FRESH | MAP_FIXED_NOREPLACE, -1, 0),
			 MAP_FAILED);
	assert_ptr_equal(mmap(region, BYTES, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0),
			 MAP_FAILED);
	assert_ptr_equal(
		mremap(region, BYTES, ((size_t)1 << 47) - ((size_t)1 << 30), MREMAP_MAYMOVE),
		MAP_FAILED);
	assert_ok(munmap(region + BYTES, BYTES));
	assert_ptr_equal(mremap(region, BYTES, 2 * BYTES, MREMAP_MAYMOVE), region);
}

static void a_later_mapping_is_not_touched(void **state)
{
	void (*const changes[])(uint8_t *) = { unmap, map_over, grow_and_move, shrink, move_onto };

	(void)state;
	for (size_t i = 0; i < sizeof(changes) / sizeof(*changes); i++)
		expect_write(changes[i], IBV_WC_REM_ACCESS_ERR);
}

static void calls_that_take_nothing_away_change_nothing(void **state)
{
	(void)state;
	expect_write(leave_in_place, IBV_WC_SUCCESS);
}

static int refuse_userfaultfd(void **state)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	(void)state;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) |
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_mapping_is_not_touched),
		cmocka_unit_test(calls_that_take_nothing_away_change_nothing),
	};

	return cmocka_run_group_tests_name("memory under sluice-run", tests, refuse_userfaultfd,
					   NULL);
}
