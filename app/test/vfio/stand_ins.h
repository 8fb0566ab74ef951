/* SPDX-License-Identifier: BSD-3-Clause */
/* What stands in for Linux and the EAL under the VFIO bus, by the linker's --wrap. */
#ifndef SLUICE_TEST_VFIO_STAND_INS_H
#define SLUICE_TEST_VFIO_STAND_INS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name

/* faults.c */
extern struct faults {
	unsigned int passes;   /* so many calls succeed first */
	unsigned int failures; /* and then so many fail */
	const char *victim;    /* the first that did */
	uint64_t causes;       /* a bit for the errno of each */
	long heap_blocks;
	long mappings;
} faults;

/* Counts a call that could fail. If this one is to, it sets errno. */
bool fails(const char *name, int error);

/* kernel.c: VFIO's containers, groups and devices, and iommufd. */
#define CONTAINER_NODE "/dev/vfio/vfio"

extern struct kernel {
	uint64_t lock_limit;
	uint32_t entry_limit;
	uint64_t highest_iova;
	bool hides_frames; /* as from a plain user */
	int bind_error;    /* that iommufd gives a device */
} kernel;

void kernel_reset(void);
/* Over all containers. */
size_t kernel_map_count(void);
/*
 * What the first word of the memory at a bus address held when it was pinned, which tells one page
 * from another. 0 if no container maps it.
 */
uint64_t kernel_tag_at(uint64_t iova);
unsigned int kernel_bus_masters(void);

/* eal.c: a heap of huge pages, each tagged with a new number whenever it is allocated. */
#define HUGE_PAGE ((size_t)2 << 20)

/* The heap then has one page. With ports, the EAL has a container in use. */
void eal_begin(bool has_ports);
/* As --legacy-mem --iova-mode=pa: pages at these physical addresses, with a gap for each 0. */
uint8_t *eal_fix_pages(const uint64_t *iovas, size_t count);
/* Checks that no callback or device is left. */
void eal_end(void);
/* NULL if a validator refuses. */
uint64_t *eal_grow(void);
void eal_shrink(void);

#endif
