/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting the EAL. It tries for ever to map what "ulimit -v" forbids, and aborts the process for
 * want of a descriptor or a thread, so each of these is tried first.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <numa.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_memory.h>
#include <rte_service.h>

#include <sluice_eal.h>

#include "descriptors.h"
#include "lazy_pages.h"
#include "log.h"
#include "sluice_driver.h"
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
#define ENOUGH_HUGE_BYTES (256 * MIB)
/* Ordinary pages are taken only when touched, but the EAL has its records from the start. */
#define MOST_ORDINARY_MEGABYTES 1024L
#define LEAST_ORDINARY_MEGABYTES 32L
/* The EAL keeps addresses for each size that the kernel offers. */
#ifdef RTE_ARCH_ARM64
#define HUGE_PAGE_SIZES 4
#else
#define HUGE_PAGE_SIZES 2
#endif

static bool release_probe(void *pages, size_t bytes)
{
	return pages != NULL && pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

/* Whether the process may map a heap of ordinary pages of this size, and all else that it needs. */
static bool has_room_for_heap(size_t bytes)
{
	bytes += bytes / RECORD_SHARE + OTHER_BYTES;
	return release_probe(lazy_pages_map(bytes), bytes);
}

/* Whether it may reserve the addresses that the EAL keeps for huge pages of so many sizes. */
static bool has_room_for_huge_pages(unsigned int sizes)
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
	if (mib == 0 && ulimit_bounds_addresses() && !has_room_for_huge_pages(1))
		return FAIL(
			ENOMEM,
			"DPDK cannot reserve %d GiB of addresses for huge pages: lift the limit",
			RTE_MAX_MEM_MB_PER_TYPE >> 10);
	if (mib != 0 && !has_room_for_heap(mib * MIB))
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

/* As rte_eal_init(), which will start so many threads for lcores, or more. */
static int eal_start(int argc, char **argv, unsigned int workers)
{
	bool fills = new_pages_are_filled();

	descriptors_reserve_standard();
	/* The heap and the stacks are then locked as they are used. Older mappings keep theirs. */
	if (fills)
		(void)mlockall(MCL_FUTURE | MCL_ONFAULT);
	int result = check_and_init(argc, argv, workers);

	if (fills)
		(void)mlockall(MCL_FUTURE);
	return result;
}

/* Free pages in sysfs may be reserved or forbidden, so ask for them as the EAL will. */
static bool huge_pages_available(void)
{
	int fd = memfd_create("sluice", MFD_CLOEXEC | MFD_HUGETLB);

	if (fd < 0)
		return false;
	struct stat file;
	/* The EAL makes a file of each page. */
	bool has_files = fstat(fd, &file) == 0 && ulimit_allows_file(file.st_blksize);
	/* Only whole pages can be unmapped, and where ordinary ones are 64 KiB these are 512 MiB.
	 */
	size_t bytes = has_files ? RTE_ALIGN_CEIL(ENOUGH_HUGE_BYTES, (size_t)file.st_blksize) : 0;
	bool has_pages =
		has_files &&
		release_probe(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), bytes);

	close(fd);
	return has_pages && has_room_for_huge_pages(HUGE_PAGE_SIZES);
}

static long ordinary_megabytes(void)
{
	long machine = sysconf(_SC_PHYS_PAGES) / ((1 << 20) / sysconf(_SC_PAGESIZE));
	long megabytes = RTE_MIN(machine / 4, MOST_ORDINARY_MEGABYTES);

	/* Under a limit, most of the room is left to the program and to its queues. */
	while (megabytes / 2 >= LEAST_ORDINARY_MEGABYTES &&
	       !has_room_for_heap((size_t)megabytes * 3 << 20))
		megabytes /= 2;
	return megabytes;
}

/* Writes "0@cpu,1@cpu,...", going round the allowed CPUs again if there are too few. */
static int place_lcores(unsigned int lcores, char *text, size_t size)
{
	cpu_set_t allowed;
	size_t length = 0;
	int cpu = -1;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return FAIL(errno, "cannot read this thread's CPUs: %s", strerror(errno));
	if (lcores > (unsigned int)CPU_COUNT(&allowed))
		LOG_WARNING_LINE("%u lcores take turns on %d CPUs, which is slow", lcores,
				 CPU_COUNT(&allowed));
	for (unsigned int lcore = 0; lcore < lcores; lcore++) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		length += snprintf(text + length, size - length, "%s%u@%d", lcore > 0 ? "," : "",
				   lcore, cpu);
	}
	return 0;
}

static int start_with_chosen_arguments(const char *program, unsigned int service_cores)
{
	char lcores[RTE_MAX_LCORE * sizeof("1024@1024,")];
	char megabytes[24];
	/* Allowing only an absent address probes nothing, yet lets port=PCI-ADDRESS probe later. */
	const char *arguments[16] = { program,
				      "--lcores",
				      lcores,
				      "--allow=ffff:ff:1f.7",
				      "--iova-mode=va",
				      "--no-telemetry",
				      "--log-level=lib.*:warning" };
	int count = 0;
	int error = place_lcores(1 + service_cores, lcores, sizeof(lcores));

	if (error != 0)
		return error;
	while (arguments[count] != NULL)
		count++;
	if (huge_pages_available()) {
		arguments[count++] = "--in-memory";
	} else {
		(void)snprintf(megabytes, sizeof(megabytes), "-m%ld", ordinary_megabytes());
		arguments[count++] = "--no-huge";
		arguments[count++] = "--no-shconf";
		arguments[count++] = megabytes;
	}
	rte_openlog_stream(stderr);
	error = eal_start(count, (char **)arguments, service_cores);
	/* Unlike the EAL's -s, this leaves each one asleep until a device needs it. */
	for (unsigned int lcore = 1; error >= 0 && lcore <= service_cores; lcore++) {
		error = rte_service_lcore_add(lcore);
		if (error != 0)
			return FAIL(-error, "cannot make lcore %u a service core: %s", lcore,
				    strerror(-error));
	}
	return RTE_MIN(error, 0);
}

static bool may_leave_files;

int sluice_eal_init(int argc, char **argv, unsigned int service_cores)
{
	bool shares_files = true;

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--in-memory") == 0 || strcmp(argv[i], "--no-shconf") == 0)
			shares_files = false;
		if (strcmp(argv[i], "--") != 0)
			continue;
		int taken = eal_start(i + 1, argv, 0);

		may_leave_files |= taken >= 0 && shares_files;
		return taken;
	}
	if (service_cores >= RTE_MAX_LCORE)
		return FAIL(EINVAL, "%u service cores: this DPDK has room for %d", service_cores,
			    RTE_MAX_LCORE - 1);
	return start_with_chosen_arguments(argc > 0 ? argv[0] : "sluice", service_cores);
}

void sluice_eal_cleanup(void)
{
	if (may_leave_files) {
		driver_ops.finish();
		rte_eal_cleanup();
	}
	may_leave_files = false;
}

const char *sluice_last_error(void)
{
	return log_last_error();
}

const char *sluice_version(void)
{
	return SLUICE_VERSION;
}
