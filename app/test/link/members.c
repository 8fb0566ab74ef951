/* SPDX-License-Identifier: BSD-3-Clause */
#include "members.h"

#include <dirent.h>
#include <unistd.h>

char folder[64];
struct fixture members[MEMBERS];
bool is_stopped[MEMBERS];
const struct sluice_qp_params no_timeout = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT };

int link_setup(void **state)
{
	(void)state;
	fixture_needs_inproc_device();
	(void)snprintf(folder, sizeof(folder), "/tmp/sluice-link-XXXXXX");
	assert_non_null(mkdtemp(folder));
	memset(is_stopped, 0, sizeof(is_stopped));
	return 0;
}

int link_teardown(void **state)
{
	(void)state;
	for (unsigned int i = 0; i < MEMBERS; i++)
		member_leave(i);
	assert_ok(rmdir(folder));
	return 0;
}

unsigned int count_files(const char *path)
{
	DIR *listing = opendir(path);
	const struct dirent *entry;
	unsigned int count = 0;

	assert_non_null(listing);
	while (listing != NULL && (entry = readdir(listing)) != NULL)
		count += entry->d_name[0] != '.';
	if (listing != NULL)
		closedir(listing);
	return count;
}

struct fixture *member_join(unsigned int index, const char *arguments)
{
	char all[256];

	(void)snprintf(all, sizeof(all), "local=%s%s%s", folder, arguments[0] != '\0' ? "," : "",
		       arguments);
	fixture_open(&members[index], all);
	return &members[index];
}

void member_leave(unsigned int index)
{
	fixture_close(&members[index]);
	members[index] = (struct fixture){ 0 };
}

void members_wait(uint64_t started_ms)
{
	for (unsigned int i = 0; i < MEMBERS; i++) {
		if (members[i].device != NULL && !is_stopped[i])
			fixture_wait(&members[i], started_ms);
	}
}

struct sluice_completion members_await(struct sluice_cq *cq)
{
	struct sluice_completion completion;
	uint64_t started = now_ms();
	int count;

	while ((count = sluice_cq_poll(cq, &completion, 1)) == 0)
		members_wait(started);
	assert_int_equal(count, 1);
	return completion;
}

void ends_pair(struct fixture *one, struct end *of_one, struct fixture *other, struct end *of_other,
	       const struct sluice_qp_attr *attr, const struct sluice_qp_params *params)
{
	end_destroy(of_one);
	end_destroy(of_other);
	end_create(one, of_one, NULL, attr);
	end_create(other, of_other, &(struct sluice_cq_attr){ .share = other->attr.shares - 1 },
		   attr);
	qps_connect(of_one->qp, of_other->qp, params);
}

void post_write(const struct end *from, uint64_t address, uint32_t rkey, uint32_t length)
{
	struct sluice_sge sge = end_sge(from, 0, length);

	post_one(from->qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						 .flags = SLUICE_SEND_SIGNALED,
						 .sges = &sge,
						 .sge_count = 1,
						 .remote_address = address,
						 .rkey = rkey });
}

void write_and_check(const struct end *from, const struct end *to, uint32_t length)
{
	static uint32_t seed;

	fill_pattern(from->memory, length, ++seed);
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), length);
	assert_int_equal(members_await(from->cq).status, SLUICE_SUCCESS);
	assert_ok(memcmp(from->memory, to->memory, length));
}
