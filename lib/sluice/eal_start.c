/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The EAL tries for ever to map what "ulimit -v" forbids, and aborts the process for want of a
 * descriptor or a thread. So each of these is tried first.
 */
#include "eal_start.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numa.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "descriptors.h"
#include "lazy_pages.h"
#include "log.h"
#include "ulimits.h"

#define MIB ((size_t)1 << 20)
#define DEFAULT_HEAP_MIB 64 /* the EAL's, with --no-huge */
/* For each ordinary page the EAL has a record of about this size. */
#define RECORD_SHARE 64
/* For its drivers and tables. */
#define OTHER_BYTES (64 * MIB)
/* A pipe, an epoll set, a timer, the heap, VFIO's container, and two for reading sysfs. */
#define EAL_DESCRIPTORS 8
#define DESCRIPTORS_PER_WORKER 4

static bool release_probe(void *pages, size_t bytes)
{
	return pages != NULL && pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

bool eal_has_room_for_heap(size_t bytes)
{
	bytes += bytes / RECORD_SHARE + OTHER_BYTES;
	return release_probe(lazy_pages_map(bytes), bytes);
}

bool eal_has_room_for_huge_pages(unsigned int sizes)
{
	size_t types = (size_t)sizes * RTE_MAX(numa_num_configured_nodes(), 1);
	size_t bytes = RTE_MIN(types * RTE_MAX_MEM_MB_PER_TYPE, (size_t)RTE_MAX_MEM_MB) * MIB +
		       OTHER_BYTES;

	return release_probe(mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			     bytes);
}

/* What the EAL will map, in MiB, or 0 if it is to use huge pages. */
static size_t ordinary_heap_of(int argc, char **argv)
{
	size_t mib = 0;
	bool is_ordinary = false;

	for (int i = 1; i < argc; i++) {
		is_ordinary |= strcmp(argv[i], "--no-huge") == 0;
		if (strncmp(argv[i], "-m", 2) == 0 && (argv[i][2] != '\0' || i + 1 < argc))
			mib = strtoul(argv[i][2] != '\0' ? argv[i] + 2 : argv[i + 1], NULL, 10);
	}
	if (!is_ordinary)
		return 0;
	return mib != 0 ? mib : DEFAULT_HEAP_MIB;
}

static int check_addresses(int argc, char **argv)
{
	size_t mib = ordinary_heap_of(argc, argv);

	/* With no limit DPDK decides: valgrind refuses our large probe, but not its pieces. */
	if (mib == 0 && ulimit_bounds_addresses() && !eal_has_room_for_huge_pages(1))
		return FAIL(
			ENOMEM,
			"DPDK cannot reserve %d GiB of addresses for huge pages: lift the limit",
			RTE_MAX_MEM_MB_PER_TYPE >> 10);
	if (mib != 0 && !eal_has_room_for_heap(mib * MIB))
		return FAIL(ENOMEM, "DPDK cannot map %zu MiB more: raise the limit",
			    mib + OTHER_BYTES / MIB);
	return 0;
}

static int check_descriptors(unsigned int workers)
{
	int fds[EAL_DESCRIPTORS + DESCRIPTORS_PER_WORKER * RTE_MAX_LCORE];
	unsigned int needed = EAL_DESCRIPTORS + DESCRIPTORS_PER_WORKER * workers;
	unsigned int count = 0;

	while (count < needed && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	int error = count == needed ? 0
				    : FAIL(errno, "DPDK needs %u descriptors, and there are %u: %s",
					   needed, count, strerror(errno));

	while (count > 0)
		close(fds[--count]);
	return error;
}

static void *await_release(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	return NULL;
}

/* It reports the failure of its first thread, but not why. */
static int check_threads(unsigned int needed)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[RTE_MAX_LCORE];
	unsigned int count = 0;
	int error = 0;

	pthread_mutex_lock(&lock);
	while (count < needed &&
	       (error = pthread_create(&threads[count], NULL, await_release, &lock)) == 0)
		count++;
	pthread_mutex_unlock(&lock);
	while (count > 0)
		pthread_join(threads[--count], NULL);
	if (error != 0)
		return FAIL(error, "DPDK cannot start %u threads with stacks of \"ulimit -s\": %s",
			    needed, strerror(error));
	return 0;
}

/* Under "ulimit -f" the EAL does without a file behind its heap, if it survives the signal. */
static int init_without_size_signal(int argc, char **argv)
{
	sigset_t size_signal, before;

	sigemptyset(&size_signal);
	sigaddset(&size_signal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &size_signal, &before);
	int taken = rte_eal_init(argc, argv);
	int error = rte_errno;

	if (!sigismember(&before, SIGXFSZ))
		(void)sigtimedwait(&size_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (taken >= 0)
		return taken;
	if (error == EALREADY)
		return FAIL(EALREADY, "the EAL is already started: start it once in a process");
	return FAIL(error > 0 ? error : EINVAL,
		    "the EAL did not start (%s): its own lines above say why", rte_strerror(error));
}

/* Each huge page that the EAL takes later has a descriptor of its own. */
static void set_cloexec_on_pages(enum rte_mem_event event, const void *address, size_t length,
				 void *unused __rte_unused)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(address);

	for (size_t at = 0; event == RTE_MEM_EVENT_ALLOC && !list->external && at < length;
	     at += list->page_sz) {
		int fd = rte_memseg_get_fd_thread_unsafe(
			rte_mem_virt2memseg(RTE_PTR_ADD(address, at), list));

		if (fd > STDERR_FILENO)
			(void)fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
}

static int check_and_init(int argc, char **argv, unsigned int workers)
{
	struct inheritable before;
	int result = descriptors_note(&before);

	if (result != 0)
		return result;
	result = check_descriptors(workers);
	if (result == 0)
		result = check_threads(1 + workers);
	if (result == 0)
		result = check_addresses(argc, argv);
	if (result == 0)
		result = init_without_size_signal(argc, argv);
	descriptors_set_cloexec(&before, result >= 0 ? "" : NULL);
	/* It is refused where pages never come or go. */
	if (result >= 0)
		(void)rte_mem_event_callback_register("sluice_cloexec", set_cloexec_on_pages, NULL);
	return result;
}

/* After mlockall(MCL_FUTURE), a new page is there before it is touched. */
static bool new_pages_are_filled(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char state = 0;

	if (page == MAP_FAILED)
		return false;
	(void)mincore(page, 1, &state);
	munmap(page, 1);
	return (state & 1) != 0 && lazy_pages_are_locked();
}

int eal_start(int argc, char **argv, unsigned int workers)
{
	bool fills = new_pages_are_filled();

	descriptors_reserve_standard();
	/* The heap and the EAL's stacks are then locked as they are used. Older mappings keep
	 * theirs. */
	if (fills)
		(void)mlockall(MCL_FUTURE | MCL_ONFAULT);
	int result = check_and_init(argc, argv, workers);

	if (fills)
		(void)mlockall(MCL_FUTURE);
	return result;
}
