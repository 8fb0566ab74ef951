/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_card.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_pci.h>
#include <rte_string_fns.h>

#include "hw_models.h"
#include "hw_regs.h"
#include "log.h"
#include "vfio_iommufd.h"

/* A physical function's firmware alone takes tens of megabytes. */
#define LEAST_LOCK_LIMIT (UINT64_C(64) << 20)
#define NAME_SIZE 64
#define NO_IOMMU_SWITCH "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"
#define BIND_COMMAND "sudo modprobe vfio-pci && sudo dpdk-devbind.py --bind=vfio-pci"

#define OBSTACLE(card, error, ...) \
	((void)snprintf((card)->summary.obstacle, sizeof((card)->summary.obstacle), __VA_ARGS__), \
	 -(error))

struct path {
	char text[PATH_MAX];
};

static struct path attribute(const struct vfio_host *host, const char *address, const char *name)
{
	struct path path;

	(void)snprintf(path.text, sizeof(path.text), "%s" VFIO_PCI_DEVICES "/%s/%s", host->root,
		       address, name);
	return path;
}

/* A lack of descriptors or memory says nothing about the card, and is left in *shortage. */
static long read_number(struct path path, long absent, int *shortage)
{
	int fd = open(path.text, O_RDONLY | O_CLOEXEC);
	char text[NAME_SIZE] = "";

	if (fd < 0) {
		*shortage = vfio_error_or(*shortage);
		return absent;
	}
	ssize_t length = read(fd, text, sizeof(text) - 1);

	close(fd);
	return length > 0 ? strtol(text, NULL, 0) : absent;
}

/* The last part of a link's target, or "". */
static void read_link_name(struct path path, char name[NAME_SIZE])
{
	char target[PATH_MAX] = "";

	if (readlink(path.text, target, sizeof(target) - 1) < 0)
		name[0] = '\0';
	else
		strlcpy(name, basename(target), NAME_SIZE);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static bool is_vfio_driver(const char *driver)
{
	return strcmp(driver, "vfio-pci") == 0 || strstr(driver, "_vfio_pci") != NULL;
}

static int identify(const struct vfio_host *host, const char *given, struct vfio_card *card)
{
	char *address = card->summary.address;
	struct rte_pci_addr parsed;

	if (rte_pci_addr_parse(given, &parsed) != 0)
		return OBSTACLE(card, EINVAL, "it is not a PCI address: write one as 0000:3b:00.0");
	rte_pci_device_name(&parsed, address, sizeof(card->summary.address));

	int shortage = 0;
	long vendor = read_number(attribute(host, address, "vendor"), -1, &shortage);

	card->device_id = read_number(attribute(host, address, "device"), 0, &shortage);
	card->numa_node = read_number(attribute(host, address, "numa_node"), -1, &shortage);
	if (shortage != 0)
		return OBSTACLE(card, shortage, "its files in sysfs cannot be read: %s",
				strerror(shortage));
	if (vendor < 0)
		return OBSTACLE(card, ENODEV,
				"there is no such PCI function: sluice-info lists the cards");
	const struct hw_model *model = hw_model_find(card->device_id);

	if (vendor == HW_PCI_VENDOR && model != NULL) {
		strlcpy(card->summary.model, model->name, sizeof(card->summary.model));
		return 0;
	}
	return OBSTACLE(card, ENODEV,
			"it is %04lx:%04x, not a ConnectX-4 or later: for RDMA on an ordinary NIC, "
			"use the device soft,port=%s",
			vendor, card->device_id, address);
}

/* Adds to a list unless the whole word would not fit. */
static void append_word(char *list, size_t size, const char *word)
{
	if (strlen(list) + 1 + strlen(word) < size) {
		strlcat(list, " ", size);
		strlcat(list, word, size);
	}
}

static int check_group(const struct vfio_host *host, struct vfio_card *card)
{
	struct path members = attribute(host, card->summary.address, "iommu_group/devices");
	struct dirent **entries = NULL;
	int count = scandir(members.text, &entries, is_visible, alphasort);
	char described[130] = "";
	char addresses[70] = "";
	int blocking = 0;

	for (int i = 0; i < count; i++) {
		const char *other = entries[i]->d_name;
		char driver[NAME_SIZE];
		char word[2 * NAME_SIZE];

		read_link_name(attribute(host, other, "driver"), driver);
		/* The kernel lets these share a group with a user's device, as they do no DMA. */
		if (driver[0] != '\0' && !is_vfio_driver(driver) &&
		    strcmp(driver, "pci-stub") != 0 && strcmp(driver, "pcieport") != 0) {
			(void)snprintf(word, sizeof(word), "%.32s (%s)", other, driver);
			append_word(described, sizeof(described), word);
			append_word(addresses, sizeof(addresses), other);
			blocking++;
		}
		free(entries[i]);
	}
	free(entries);
	if (blocking == 0)
		return 0;
	/* Not dpdk-devbind.py, which knows only some kinds of device. */
	return OBSTACLE(
		card, EBUSY,
		"IOMMU group %d is not viable, as kernel drivers hold %d of its functions:"
		"%s. Use another slot or, if the kernel can do without them, run \"for f in%s; "
		"do echo $f | sudo tee " VFIO_PCI_DEVICES "/$f/driver/unbind; done\"",
		card->group, blocking, described, addresses);
}

static struct path rooted(const struct vfio_host *host, const char *name)
{
	struct path path;

	(void)snprintf(path.text, sizeof(path.text), "%s%s", host->root, name);
	return path;
}

static bool exists(struct path path)
{
	return access(path.text, F_OK) == 0;
}

static int check_node(const struct vfio_host *host, struct vfio_card *card, const char *node)
{
	if (faccessat(AT_FDCWD, rooted(host, node).text, R_OK | W_OK, AT_EACCESS) == 0)
		return 0;
	if (errno == ENOENT)
		return OBSTACLE(card, ENOENT,
				"%s is missing: run \"sudo modprobe vfio-pci\", and give a "
				"container \"--device %s\"",
				node, node);
	return OBSTACLE(card, EACCES,
			"this user has no permission for %s: run \"sudo chown %u %s\"", node,
			geteuid(), node);
}

/* The folder is there in any kernel since 6.1, and has the file "dev" only if there is a node. */
static int find_own_node(const struct vfio_host *host, struct vfio_card *card)
{
	const char *address = card->summary.address;
	struct dirent **entries = NULL;
	int count =
		scandir(attribute(host, address, "vfio-dev").text, &entries, is_visible, alphasort);
	bool is_found = false;

	if (count < 0 && vfio_error_or(0) != 0)
		return OBSTACLE(card, errno, "its files in sysfs cannot be read: %s",
				strerror(errno));
	for (int i = 0; i < count; i++) {
		char name[NAME_SIZE];

		(void)snprintf(name, sizeof(name), "vfio-dev/%.16s/dev", entries[i]->d_name);
		if (exists(attribute(host, address, name))) {
			(void)snprintf(card->node, sizeof(card->node), "/dev/vfio/devices/%.16s",
				       entries[i]->d_name);
			is_found = true;
		}
		free(entries[i]);
	}
	free(entries);
	if (is_found)
		return 0;
	return OBSTACLE(
		card, ENOTSUP,
		"this kernel has no iommufd for VFIO: leave out vfio=iommufd, or boot Linux "
		"6.6 or later with CONFIG_IOMMUFD and CONFIG_VFIO_DEVICE_CDEV");
}

/* A container comes first, since DPDK's ports can share it. */
static int check_nodes(const struct vfio_host *host, struct vfio_card *card, enum vfio_mode mode)
{
	if (mode != VFIO_BY_IOMMUFD) {
		card->mode = mode == VFIO_AUTO ? VFIO_BY_CONTAINER : mode;
		(void)snprintf(card->node, sizeof(card->node), "/dev/vfio/%s%d",
			       mode == VFIO_WITH_NO_IOMMU ? "noiommu-" : "", card->group);
		int error = check_node(host, card, VFIO_CONTAINER_NODE);

		if (error == 0)
			error = check_node(host, card, card->node);
		if (error != -ENOENT || mode != VFIO_AUTO ||
		    !exists(rooted(host, "/dev/vfio/devices")))
			return error;
		card->summary.obstacle[0] = '\0';
	}
	card->mode = VFIO_BY_IOMMUFD;
	int error = find_own_node(host, card);

	if (error == 0)
		error = check_node(host, card, IOMMUFD_NODE);
	return error != 0 ? error : check_node(host, card, card->node);
}

/* With no IOMMU, a function has a group only once vfio-pci has made one up for it. */
static int check_iommu(const struct vfio_host *host, struct vfio_card *card, enum vfio_mode mode)
{
	char group[NAME_SIZE], unprotected[2 * NAME_SIZE];

	read_link_name(attribute(host, card->summary.address, "iommu_group"), group);
	(void)snprintf(unprotected, sizeof(unprotected), "/dev/vfio/noiommu-%s", group);
	card->group = (int)strtol(group, NULL, 10);
	bool has_iommu = group[0] != '\0' && !exists(rooted(host, unprotected));

	if (!has_iommu && mode != VFIO_WITH_NO_IOMMU)
		return OBSTACLE(card, ENODEV,
				"no IOMMU serves it: turn on VT-d or AMD-Vi in the BIOS, add "
				"\"intel_iommu=on iommu=pt\" to GRUB_CMDLINE_LINUX in "
				"/etc/default/grub, then run \"sudo update-grub && sudo reboot\". "
				"A cloud machine that has none can use the argument vfio=noiommu, "
				"which lets the card reach all of its memory");
	if (has_iommu && mode == VFIO_WITH_NO_IOMMU)
		return OBSTACLE(card, EINVAL, "an IOMMU serves it: leave out vfio=noiommu");
	if (group[0] != '\0')
		return 0;
	if (exists(rooted(host, "/sys/module/vfio")) && !exists(rooted(host, NO_IOMMU_SWITCH)))
		return OBSTACLE(
			card, ENOTSUP,
			"this kernel has no no-IOMMU mode: boot one with CONFIG_VFIO_NOIOMMU");
	return OBSTACLE(
		card, ENODEV,
		"it is not bound to vfio-pci in no-IOMMU mode: if the kernel can do without "
		"it and its network interfaces, run \"sudo modprobe vfio && echo 1 | sudo "
		"tee " NO_IOMMU_SWITCH " && " BIND_COMMAND " %s\"",
		card->summary.address);
}

/* The obstacles come in the order in which they can be mended. */
int vfio_card_inspect(const struct vfio_host *host, const char *given, enum vfio_mode mode,
		      struct vfio_card *card)
{
	const char *address = card->summary.address;
	uint64_t need = RTE_MAX(host->dpdk_bytes, LEAST_LOCK_LIMIT);
	char driver[NAME_SIZE];

	memset(card, 0, sizeof(*card));
	int error = identify(host, given, card);

	if (error == 0)
		error = check_iommu(host, card, mode);
	if (error != 0)
		return error;
	read_link_name(attribute(host, address, "driver"), driver);
	if (driver[0] == '\0')
		return OBSTACLE(card, ENODEV,
				"it is not bound to vfio-pci: run \"" BIND_COMMAND " %s\"",
				address);
	if (!is_vfio_driver(driver))
		return OBSTACLE(card, EBUSY,
				"it is still bound to %s: if the kernel can do without it and its "
				"network interfaces, run \"" BIND_COMMAND " %s\"",
				driver, address);
	error = check_group(host, card);
	if (error == 0)
		error = check_nodes(host, card, mode);
	if (error != 0)
		return error;
	if (!host->uses_hugepages)
		return OBSTACLE(card, ENOMEM,
				"this program has no huge pages: run \"sudo sysctl "
				"vm.nr_hugepages=512\", and start it without --no-huge");
	if (host->lock_limit >= need || mode == VFIO_WITH_NO_IOMMU)
		return 0;
	vfio_explain_lock_limit(host->lock_limit, need, card->summary.obstacle,
				sizeof(card->summary.obstacle));
	return -ENOMEM;
}

int vfio_card_scan(const struct vfio_host *host, struct bus_card *cards, unsigned int capacity)
{
	struct dirent **entries = NULL;
	int count = scandir(attribute(host, ".", ".").text, &entries, is_visible, alphasort);
	unsigned int found = 0;
	int shortage = 0;

	/* Any other failure means that there is no PCI bus to be seen. */
	if (count < 0 && vfio_error_or(0) != 0)
		return FAIL(errno, "cannot list the PCI devices: %s", strerror(errno));
	for (int i = 0; i < count; i++) {
		struct vfio_card card;
		int error = vfio_card_inspect(host, entries[i]->d_name, VFIO_AUTO, &card);

		free(entries[i]);
		if (card.summary.model[0] == '\0') {
			errno = -error;
			shortage = vfio_error_or(shortage);
			continue;
		}
		if (found < capacity)
			cards[found] = card.summary;
		found++;
	}
	free(entries);
	if (shortage != 0)
		return FAIL(shortage, "cannot read the PCI devices: %s", strerror(shortage));
	return (int)found;
}

int bus_vfio_scan(struct bus_card *cards, unsigned int capacity)
{
	struct vfio_host host;

	vfio_host_describe(&host);
	return vfio_card_scan(&host, cards, capacity);
}
