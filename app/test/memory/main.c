/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that goes while it is registered, and control calls that take long. */
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "../addresses.h"
#include "topics.h"

bool has_userfaultfd(void)
{
	static bool has_said;
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

	if (fd < 0 && !has_said)
		print_message("skipped: the tests that need userfaultfd(), which is refused\n");
	has_said = true;
	return fd >= 0 && close(fd) == 0;
}

uint8_t *map_filled(void *address, size_t length, uint8_t value)
{
	void *bytes = mmap(
		address != NULL ? address : secluded_address(length), length,
		PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | (address != NULL ? MAP_FIXED_NOREPLACE : 0), -1, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);
	return memset(bytes, value, length);
}

bool is_filled(const uint8_t *bytes, size_t length, uint8_t value)
{
	return bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0;
}

struct sluice_mr *register_all(const struct fixture *f, void *address, size_t length)
{
	struct sluice_mr *mr;

	usleep(1100);
	assert_ok(sluice_mr_register(f->pd, address, length,
				     ALL_REMOTE_ACCESS | SLUICE_ACCESS_WINDOW_BIND, &mr));
	return mr;
}

enum sluice_status write_to(const struct fixture *f, const struct sluice_mr *mr,
			    const void *address, uint32_t length)
{
	struct sluice_sge sge = end_sge(&f->a, 0, length);
	struct sluice_send request = fixture_request(f, SLUICE_OP_WRITE, 1, &sge);

	memset(f->a.memory, SENT, length);
	request.remote_address = (uintptr_t)address;
	request.rkey = sluice_mr_rkey(mr);
	post_one(f->a.qp, request);
	return await_completion(f, f->a.cq).status;
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "spans", test_spans },     { "unmapped", test_unmapped }, { "races", test_races },
		{ "signals", test_signals }, { "stalls", test_stalls },
	};

	/* A card pins its pages, and has none of these troubles. */
	unsetenv("SLUICE_TEST_DEVICE");
	return fixture_main_with_lcores(argc, argv, topics, COUNT_OF(topics), 0);
}
