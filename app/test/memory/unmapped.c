/* SPDX-License-Identifier: BSD-3-Clause */
/* Each way in which memory can go, against each way in which the device reaches it. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/mount.h>
#include <sys/shm.h>

#include "../addresses.h"
#include "topics.h"

#define BYTES ((size_t)64 << 10)
#define LONG 20000u /* several packets at any MTU */
#define PAGE ((size_t)4096)

/* How some memory is got and lost. If `later` is then set, it is new memory at that address. */
struct victim {
	uint8_t *bytes;
	uint8_t *later;
	int fd;
	void *block;
};

struct fate {
	void (*get)(struct victim *victim);
	void (*lose)(struct victim *victim);
	void (*tidy)(struct victim *victim);
	bool keeps_old_pages;
};

struct use {
	enum sluice_opcode opcode;
	uint32_t length;
	bool is_local; /* the request's own buffer, and not the peer's */
	bool by_window;
};

static const struct use uses[] = {
	{ SLUICE_OP_WRITE, 8, false, false },        { SLUICE_OP_WRITE, 100, false, false },
	{ SLUICE_OP_WRITE, LONG, false, false },     { SLUICE_OP_READ, 8, false, false },
	{ SLUICE_OP_READ, LONG, false, false },      { SLUICE_OP_FETCH_ADD, 8, false, false },
	{ SLUICE_OP_COMPARE_SWAP, 8, false, false }, { SLUICE_OP_ATOMIC_WRITE, 8, false, false },
	{ SLUICE_OP_WRITE, LONG, false, true },      { SLUICE_OP_READ, 100, false, true },
	{ SLUICE_OP_RECV, 8, false, false }, /* which could go inline */
	{ SLUICE_OP_RECV, LONG, false, false },      { SLUICE_OP_WRITE, 8, true, false },
	{ SLUICE_OP_WRITE, 100, true, false },       { SLUICE_OP_WRITE, LONG, true, false },
	{ SLUICE_OP_READ, 8, true, false },          { SLUICE_OP_READ, LONG, true, false },
	{ SLUICE_OP_FETCH_ADD, 8, true, false },
};

static uint32_t bind_window(struct fixture *f, struct sluice_mw *mw, const struct sluice_mr *mr,
			    const uint8_t *bytes)
{
	uint32_t rkey = sluice_rkey_next(sluice_mw_rkey(mw));

	post_one(f->b.qp, (struct sluice_send){ .opcode = SLUICE_OP_BIND,
						.flags = SLUICE_SEND_SIGNALED,
						.remote_address = (uintptr_t)bytes,
						.rkey = rkey,
						.bind = { mw, mr, BYTES, ALL_REMOTE_ACCESS } });
	expect_completion(f, f->b.cq, 0, SLUICE_SUCCESS);
	return rkey;
}

static enum sluice_status try_use(struct fixture *f, const struct use *use, uint8_t *bytes,
				  uint32_t lkey, uint32_t rkey)
{
	struct sluice_sge own = end_sge(&f->a, 0, use->length), lost = { bytes, use->length, lkey };
	bool receives = use->opcode == SLUICE_OP_RECV;
	struct sluice_send request =
		fixture_request(f, receives ? SLUICE_OP_SEND : use->opcode, 1, &own);

	memset(f->a.memory, SENT, use->length);
	request.swap_or_add = 1;
	memset(&request.compare, NEW, sizeof(request.compare));
	if (use->is_local) {
		request.sges = &lost;
	} else {
		request.remote_address = (uintptr_t)bytes;
		request.rkey = rkey;
	}
	if (receives)
		assert_int_equal(
			sluice_post_recv(f->b.qp,
					 &(struct sluice_recv){ .sges = &lost, .sge_count = 1 }, 1),
			1);
	post_one(f->a.qp, request);
	return await_completion(f, receives ? f->b.cq : f->a.cq).status;
}

static void meet_fate(struct fixture *f, const struct fate *fate, const struct use *use)
{
	struct victim victim = { .fd = -1 };
	struct sluice_mw *mw;

	fixture_pair(f, NULL,
		     &(struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS,
					       .inline_receive_bytes = 32 },
		     NULL);
	assert_ok(sluice_mw_create(f->pd, SLUICE_WINDOW_TYPE_1, &mw));
	fate->get(&victim);
	struct sluice_mr *mr = register_all(f, victim.bytes, BYTES);
	uint32_t rkey = use->by_window ? bind_window(f, mw, mr, victim.bytes) : sluice_mr_rkey(mr);

	if (use->opcode != SLUICE_OP_RECV)
		assert_int_equal(try_use(f, use, victim.bytes, sluice_mr_lkey(mr), rkey),
				 SLUICE_SUCCESS);
	memset(victim.bytes, OLD, BYTES);
	fate->lose(&victim);
	if (victim.later != NULL) {
		assert_ptr_equal(victim.later, victim.bytes);
		memset(victim.later, NEW, BYTES);
	}
	enum sluice_status status = try_use(f, use, victim.bytes, sluice_mr_lkey(mr), rkey);

	assert_true(victim.later == NULL || is_filled(victim.later, BYTES, NEW));
	assert_null(memchr(f->a.memory, NEW, LONG));
	assert_null(memchr(f->b.memory, NEW, LONG));
	assert_int_equal(status, fate->keeps_old_pages ? SLUICE_SUCCESS
				 : use->is_local || use->opcode == SLUICE_OP_RECV
					 ? SLUICE_LOCAL_PROTECTION_ERROR
					 : SLUICE_REMOTE_ACCESS_ERROR);
	if (fate->keeps_old_pages && use->opcode == SLUICE_OP_READ && !use->is_local)
		assert_true(is_filled(f->a.memory, use->length, OLD));
	assert_ok(sluice_mw_destroy(mw));
	assert_ok(sluice_mr_deregister(mr));
	if (fate->tidy != NULL)
		fate->tidy(&victim);
	if (victim.fd >= 0)
		close(victim.fd);
}

static void meet_with_each_use(void **state, struct fate fate)
{
	for (size_t i = 0; i < COUNT_OF(uses); i++)
		meet_fate(*state, &fate, &uses[i]);
}

static void get_private(struct victim *victim)
{
	victim->bytes = map_filled(NULL, BYTES, OLD);
}

static void map_file(struct victim *victim, int fd)
{
	assert_true(fd >= 0);
	assert_ok(ftruncate(fd, BYTES));
	victim->fd = fd;
	victim->bytes =
		mmap(secluded_address(BYTES), BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(victim->bytes, MAP_FAILED);
}

static void get_memfd(struct victim *victim)
{
	map_file(victim, memfd_create("victim", MFD_CLOEXEC));
}

static void unmap(struct victim *victim)
{
	assert_ok(munmap(victim->bytes, BYTES));
}

static void unmap_and_map(struct victim *victim)
{
	unmap(victim);
	victim->later = map_filled(victim->bytes, BYTES, NEW);
}

static void map_over(struct victim *victim)
{
	victim->later = mmap(victim->bytes, BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void move_away(struct victim *victim)
{
	void *elsewhere = map_filled(NULL, BYTES, 0);

	assert_ptr_equal(
		mremap(victim->bytes, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere),
		elsewhere);
	victim->later = map_filled(victim->bytes, BYTES, NEW);
	assert_ok(munmap(elsewhere, BYTES));
}

static void protect(struct victim *victim)
{
	assert_ok(mprotect(victim->bytes, BYTES, PROT_NONE));
}

static void truncate_file(struct victim *victim)
{
	assert_ok(ftruncate(victim->fd, 0));
}

static void it_is_unmapped(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, unmap, NULL, false });
}

static void it_is_unmapped_and_mapped_again(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, unmap_and_map, unmap, false });
}

static void it_is_mapped_over(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, map_over, unmap, false });
}

static void it_is_moved(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, move_away, unmap, false });
}

static void it_is_protected(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, protect, unmap, false });
}

static void its_file_is_truncated(void **state)
{
	meet_with_each_use(state, (struct fate){ get_memfd, truncate_file, unmap, false });
}

static void shared_memory_is_mapped_over(void **state)
{
	meet_with_each_use(state,
			   (struct fate){ get_memfd, map_over, unmap,
					  stand_ins.lacks_userfaultfd || !has_userfaultfd() });
}

/* Whether it is watched or mapped twice depends on the kernel and the file system. */
static void a_file_on_disk_is_mapped_over(void **state)
{
	struct victim victim = { 0 };

	map_file(&victim, open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
	struct sluice_mr *mr = register_all(*state, victim.bytes, BYTES);
	uint8_t first = 0;

	map_over(&victim);
	enum sluice_status status = write_to(*state, mr, victim.bytes, LONG);

	assert_true(is_zero(victim.later, BYTES));
	assert_int_equal(pread(victim.fd, &first, 1, 0), 1);
	assert_int_equal(status, first == SENT ? SLUICE_SUCCESS : SLUICE_REMOTE_ACCESS_ERROR);
	assert_ok(sluice_mr_deregister(mr));
	unmap(&victim);
	close(victim.fd);
}

static uint8_t *attach(void *address)
{
	int id = shmget(IPC_PRIVATE, BYTES, 0600);
	void *bytes = shmat(id, address != NULL ? address : secluded_address(BYTES), 0);

	assert_ok(shmctl(id, IPC_RMID, NULL));
	assert_ptr_not_equal(bytes, MAP_FAILED);
	return bytes;
}

static void get_segment(struct victim *victim)
{
	victim->bytes = attach(NULL);
}

static void detach(struct victim *victim)
{
	assert_ok(shmdt(victim->bytes));
}

static void detach_and_attach(struct victim *victim)
{
	detach(victim);
	victim->later = attach(victim->bytes);
}

static void its_segment_is_detached(void **state)
{
	meet_with_each_use(state, (struct fate){ get_segment, detach_and_attach, detach, true });
}

static void grow_heap(struct victim *victim)
{
	victim->block = sbrk(BYTES + PAGE);
	victim->bytes = RTE_PTR_ALIGN_CEIL(victim->block, PAGE);
}

static void trim_and_grow(struct victim *victim)
{
	uint8_t *top = sbrk(0);

	assert_ptr_equal(top, RTE_PTR_ADD(victim->block, BYTES + PAGE));
	assert_ok(brk(victim->block));
	assert_ok(brk(top));
	victim->later = victim->bytes;
}

static void the_heap_is_trimmed(void **state)
{
	/* So that malloc() has no need to move the break meanwhile. */
	void *volatile room = malloc(BYTES);

	free(room);
	meet_with_each_use(state, (struct fate){ grow_heap, trim_and_grow, NULL, false });
}

/* glibc maps any block of over 32 MiB by itself. */
static void allocate(struct victim *victim)
{
	victim->block = malloc((size_t)40 << 20);
	victim->bytes = RTE_PTR_ALIGN_CEIL(victim->block, PAGE);
}

static void free_and_map(struct victim *victim)
{
	free(victim->block);
	victim->later = map_filled(victim->bytes, BYTES, NEW);
}

static void its_block_is_freed(void **state)
{
#ifdef __SANITIZE_ADDRESS__
	print_message("skipped: the sanitizer's free() does not unmap\n");
	skip();
#endif
	meet_with_each_use(state, (struct fate){ allocate, free_and_map, unmap, false });
}

static void its_tmpfs_fills_up(void **state)
{
	int tmpfs = fsopen("tmpfs", FSOPEN_CLOEXEC);
	struct victim victim = { 0 };

	if (tmpfs < 0) {
		print_message("skipped: only root can make a tmpfs\n");
		skip();
	}
	assert_ok(fsconfig(tmpfs, FSCONFIG_SET_STRING, "size", "64k", 0));
	assert_ok(fsconfig(tmpfs, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	int folder = fsmount(tmpfs, FSMOUNT_CLOEXEC, 0);
	int filler = openat(folder, "filler", O_CREAT | O_RDWR | O_CLOEXEC, 0600);

	map_file(&victim, openat(folder, "victim", O_CREAT | O_RDWR | O_CLOEXEC, 0600));
	struct sluice_mr *mr = register_all(*state, victim.bytes, BYTES), *second;

	assert_ok(fallocate(victim.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, BYTES));
	assert_ok(fallocate(filler, 0, 0, BYTES));
	assert_int_equal(write_to(*state, mr, victim.bytes, LONG), SLUICE_REMOTE_ACCESS_ERROR);
	assert_refused(sluice_mr_register(((struct fixture *)*state)->pd, victim.bytes, BYTES,
					  ALL_REMOTE_ACCESS, &second),
		       EFAULT, "has room");
	assert_ok(sluice_mr_deregister(mr));
	unmap(&victim);
	assert_ok(close(victim.fd) | close(filler) | close(folder) | close(tmpfs));
}

/* The hole is met by the first packet, by one in the middle, and by the last alone. */
static void the_rest_of_a_region_works_on(void **state)
{
	for (size_t hole = 4 * PAGE; hole <= 8 * PAGE; hole += 2 * PAGE) {
		uint8_t *bytes = map_filled(NULL, BYTES, OLD);
		struct sluice_mr *mr = register_all(*state, bytes, BYTES);

		fixture_pair(*state, NULL, NULL, NULL);
		assert_ok(munmap(bytes + hole, PAGE));
		struct sluice_mr *later =
			register_all(*state, map_filled(bytes + hole, PAGE, NEW), PAGE);

		assert_int_equal(write_to(*state, mr, bytes, 4 * PAGE), SLUICE_SUCCESS);
		assert_int_equal(write_to(*state, mr, bytes + 9 * PAGE, LONG), SLUICE_SUCCESS);
		assert_true(is_filled(bytes + 9 * PAGE, LONG, SENT));
		assert_int_equal(write_to(*state, mr, bytes + 4 * PAGE, 4 * PAGE + 8),
				 SLUICE_REMOTE_ACCESS_ERROR);
		assert_true(is_filled(bytes + hole, PAGE, NEW));
		fixture_pair(*state, NULL, NULL, NULL);
		assert_int_equal(write_to(*state, later, bytes + hole, PAGE), SLUICE_SUCCESS);
		assert_ok(sluice_mr_deregister(mr) | sluice_mr_deregister(later));
		assert_ok(munmap(bytes, BYTES));
	}
}

static void a_hole_at_the_end_of_the_window_is_an_access_error(void **state)
{
	struct fixture f = { 0 };
	uint8_t *bytes = map_filled(NULL, 32 * PAGE, OLD);

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&f, "window=16");
	fixture_pair(&f, NULL, NULL, &(struct sluice_qp_params){ 0 });
	struct sluice_mr *mr = register_all(&f, bytes, 32 * PAGE);

	assert_ok(mprotect(bytes + 15 * PAGE, PAGE, PROT_NONE));
	assert_int_equal(write_to(&f, mr, bytes, 32 * PAGE), SLUICE_REMOTE_ACCESS_ERROR);
	assert_ok(sluice_mr_deregister(mr) | munmap(bytes, 32 * PAGE));
	fixture_close(&f);
}

/* A message that lacks a part must not be taken for whole. */
static void an_unreliable_write_is_dropped(void **state)
{
	struct fixture *f = *state;
	uint8_t *bytes = map_filled(NULL, BYTES, OLD);
	struct sluice_mr *mr = register_all(f, bytes, BYTES);

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC },
		     &(struct sluice_qp_params){ 0 });
	assert_ok(mprotect(bytes + PAGE, PAGE, PROT_READ));
	assert_int_equal(write_to(f, mr, bytes, LONG), SLUICE_SUCCESS);
	assert_int_equal(write_to(f, mr, bytes + BYTES - 8, 8), SLUICE_SUCCESS);
	for (uint64_t started = now_ms(); bytes[BYTES - 1] != SENT;)
		fixture_wait(f, started);
	assert_int_equal(bytes[LONG - 1], OLD);
	assert_ok(sluice_mr_deregister(mr));
	assert_ok(munmap(bytes, BYTES));
}

/* A small region in a mapping that is watched already is tried by touching it. */
static void a_second_region_is_checked_as_the_first_was(void **state)
{
	const struct fixture *f = *state;
	uint8_t *bytes = map_filled(NULL, BYTES, OLD);
	struct sluice_mr *mr;

	assert_ok(sluice_mr_deregister(register_all(f, bytes, BYTES)));
	assert_ok(mprotect(bytes + PAGE, PAGE, PROT_READ));
	assert_ok(mprotect(bytes + 2 * PAGE, PAGE, PROT_NONE));
	assert_refused(sluice_mr_register(f->pd, bytes + 1, PAGE, SLUICE_ACCESS_LOCAL_WRITE, &mr),
		       EFAULT, "writable");
	assert_refused(sluice_mr_register(f->pd, bytes + PAGE, 3 * PAGE, 0, &mr), EFAULT,
		       "readable");
	assert_ok(sluice_mr_register(f->pd, bytes, 2 * PAGE, 0, &mr));
	assert_ok(sluice_mr_deregister(mr));
	assert_ok(sluice_mr_deregister(register_all(f, bytes, PAGE)));
	assert_true(is_filled(bytes, 2 * PAGE, OLD));
	assert_ok(munmap(bytes, BYTES));
}

static void forget_and_map_over(struct victim *victim)
{
	sluice_mr_forget_range(victim->bytes, BYTES);
	map_over(victim);
}

static void the_program_says_that_it_goes(void **state)
{
	meet_with_each_use(state, (struct fate){ get_private, forget_and_map_over, unmap, false });
}

int test_unmapped(void)
{
	const struct CMUnitTest anywhere[] = {
		FIXTURE_TEST(it_is_unmapped),
		FIXTURE_TEST(it_is_protected),
		FIXTURE_TEST(its_file_is_truncated),
		FIXTURE_TEST(its_tmpfs_fills_up),
		FIXTURE_TEST(shared_memory_is_mapped_over),
		FIXTURE_TEST(a_file_on_disk_is_mapped_over),
		FIXTURE_TEST(its_segment_is_detached),
		FIXTURE_TEST(a_hole_at_the_end_of_the_window_is_an_access_error),
		FIXTURE_TEST(an_unreliable_write_is_dropped),
		FIXTURE_TEST(the_program_says_that_it_goes),
	};
	const struct CMUnitTest watched[] = {
		FIXTURE_TEST(it_is_unmapped_and_mapped_again),
		FIXTURE_TEST(it_is_mapped_over),
		FIXTURE_TEST(it_is_moved),
		FIXTURE_TEST(the_heap_is_trimmed),
		FIXTURE_TEST(its_block_is_freed),
		FIXTURE_TEST(the_rest_of_a_region_works_on),
		FIXTURE_TEST(a_second_region_is_checked_as_the_first_was),
	};
	const struct CMUnitTest older[] = {
		FIXTURE_TEST(it_is_mapped_over),
		FIXTURE_TEST(a_file_on_disk_is_mapped_over),
		FIXTURE_TEST(its_segment_is_detached),
	};
	int failed = FIXTURE_RUN("unmapped", anywhere);

	if (has_userfaultfd()) {
		failed += FIXTURE_RUN("unmapped, by the kernel's word", watched);
		stand_ins.is_linux_6_1 = true;
		failed += FIXTURE_RUN("unmapped, as on Linux 6.1", older);
	}
	stand_ins = (struct stand_ins){ .lacks_userfaultfd = true };
	failed += FIXTURE_RUN("unmapped, without userfaultfd", anywhere);
	stand_ins.lacks_userfaultfd = false;
	return failed;
}
