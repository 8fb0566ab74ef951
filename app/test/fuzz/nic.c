/* SPDX-License-Identifier: BSD-3-Clause */
/* vfio-user messages and descriptors, over a socket pair, to all of sluice-nic but its loop. */
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "../../nic/client.h"
#include "fuzz.h"
#include "hw_cmd.h"
#include "hw_regs.h"

#define RAM_BYTES (16 * HW_PAGE_SIZE)
#define RAM_IOVA 0x100000
#define MOST_FDS (MESSAGE_MAX_FDS + 2)

enum { MESSAGE, STORE, RESIZE, KINDS };
enum { RAM, SECOND_RAM, EVENT, FILES };

/* The bytes follow. */
struct message_step {
	uint8_t fd_count;
	uint8_t file;
	uint8_t keeps_size; /* or the header gets the right one */
	uint8_t split;      /* after this many bytes the server has a turn */
};

static struct function function;
static struct client client;
static int our_socket;
static int files[FILES];
static int lowest_free_fds[MOST_FDS + SOFT_VECTORS];

/* A descriptor that has leaked takes one of these numbers. */
static void find_free_fds(int *numbers)
{
	for (size_t i = 0; i < COUNT_OF(lowest_free_fds); i++)
		numbers[i] = dup(files[EVENT]);
	for (size_t i = 0; i < COUNT_OF(lowest_free_fds); i++)
		assert_ok(close(numbers[i]));
}

static void open_target(void)
{
	struct devargs *args;

	assert_ok(devargs_parse("", &args));
	assert_ok(function_create(&function, args, DEVICE_ID_VF));
	devargs_free(args);
	files[RAM] = memfd_create("ram", MFD_CLOEXEC);
	files[SECOND_RAM] = memfd_create("ram", MFD_CLOEXEC);
	files[EVENT] = eventfd(0, EFD_CLOEXEC);
	assert_true(files[RAM] >= 0 && files[SECOND_RAM] >= 0 && files[EVENT] >= 0);
}

static void begin(void)
{
	int pair[2];

	find_free_fds(lowest_free_fds);
	for (int file = RAM; file <= SECOND_RAM; file++) {
		assert_ok(ftruncate(files[file], 0));
		assert_ok(ftruncate(files[file], RAM_BYTES));
		assert_ok(lseek(files[file], 0, SEEK_SET));
	}
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair));
	our_socket = pair[0];
	client_start(&client, pair[1]);
}

static void drop_client(void)
{
	function_unplug(&function);
	client_close(&client);
}

static void check_replies(void)
{
	static struct message reply;

	while (recv(our_socket, &reply, sizeof(reply.header), 0) > 0) {
		size_t length = reply.header.size - sizeof(reply.header);

		assert_int_equal(reply.header.flags & MESSAGE_TYPE_MASK, MESSAGE_TYPE_REPLY);
		assert_in_range(length, 0, reply.header.error != 0 ? 0 : sizeof(reply.body));
		if (length > 0)
			assert_int_equal(recv(our_socket, &reply.body, length, 0), length);
	}
}

static void send_and_serve(uint8_t *bytes, size_t length, int fd, unsigned int fd_count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(MOST_FDS * sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(fd_count * sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	const struct msghdr message = { .msg_iov = &(struct iovec){ bytes, length },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = CMSG_SPACE(fd_count * sizeof(int)) };

	if (length == 0 || client.socket < 0)
		return;
	for (size_t i = 0; i < fd_count; i++)
		memcpy(control.bytes + CMSG_LEN(i * sizeof(fd)), &fd, sizeof(fd));
	assert_int_equal(sendmsg(our_socket, &message, MSG_NOSIGNAL), length);
	const char *ended = client_serve(&client, &function);

	function_run(&function);
	check_replies();
	if (ended != NULL || guest_memory_is_damaged(function.memory))
		drop_client();
}

static void send_message(struct step step)
{
	uint8_t bytes[MOST_STEP_BYTES];
	struct message_step head;

	STEP_READ(step, head);
	uint32_t length = step.length;
	uint32_t first = RTE_MIN(length, head.split);

	STEP_READ(step, bytes);
	if (head.keeps_size % 2 == 0)
		memcpy(bytes + offsetof(struct message_header, size), &length, sizeof(length));
	send_and_serve(bytes, first, files[head.file % FILES], head.fd_count % (MOST_FDS + 1));
	send_and_serve(bytes + first, length - first, files[head.file % FILES],
		       head.fd_count % (MOST_FDS + 1));
}

static void take(struct step step)
{
	uint16_t offset;

	if (step.kind == MESSAGE) {
		send_message(step);
		return;
	}
	STEP_READ(step, offset);
	if (step.kind == RESIZE)
		assert_ok(ftruncate(files[RAM], offset));
	else
		assert_int_equal(pwrite(files[RAM], step.bytes, step.length, offset), step.length);
}

static void end(void)
{
	int numbers[COUNT_OF(lowest_free_fds)];

	if (client.socket >= 0)
		drop_client();
	assert_ok(close(our_socket));
	find_free_fds(numbers);
	assert_memory_equal(numbers, lowest_free_fds, sizeof(numbers));
}

static void seed_message(uint16_t command, struct message_step head, const void *body, size_t size)
{
	struct message message = { .header.command = command };
	unsigned int refusals = client.refusals;

	memcpy(&message.body, body, size);
	seed_step(MESSAGE, &head, sizeof(head), &message, sizeof(message.header) + size);
	assert_int_equal(client.refusals, refusals);
}
#define SEED_MESSAGE(command, fds, file, type, ...) \
	seed_message(COMMAND_##command, (struct message_step){ fds, file }, \
		     &(struct type##_body){ __VA_ARGS__ }, sizeof(struct type##_body))

static void seed_write(uint32_t region, uint64_t offset, uint32_t value)
{
	struct region_access_body access = { offset, region, sizeof(value) };

	hw_store_be32(access.data, value);
	seed_message(COMMAND_REGION_WRITE, (struct message_step){ 0 }, &access,
		     offsetof(struct region_access_body, data) + sizeof(value));
}

static void start_seed(void)
{
	seed_begin();
	seed_message(COMMAND_VERSION, (struct message_step){ .split = 5 }, "\0\0\1\0{}", 7);
}

static void seed_questions(void)
{
	const struct region_access_body read = { 0, VFIO_PCI_BAR0_REGION_INDEX, 32 };

	start_seed();
	SEED_MESSAGE(GET_INFO, 0, 0, device_info, 16);
	SEED_MESSAGE(GET_REGION_INFO, 0, 0, region_info, 32);
	SEED_MESSAGE(GET_IRQ_INFO, 0, 0, irq_info, 16, 0, VFIO_PCI_MSIX_IRQ_INDEX);
	seed_message(COMMAND_REGION_READ, (struct message_step){ 0 }, &read,
		     offsetof(struct region_access_body, data));
	seed_message(COMMAND_RESET, (struct message_step){ 0 }, "", 0);
	seed_end();
}

static void seed_interrupts(void)
{
	start_seed();
	SEED_MESSAGE(SET_IRQS, 2, EVENT, irq_set, 20,
		     VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
		     VFIO_PCI_MSIX_IRQ_INDEX, 0, 2);
	SEED_MESSAGE(SET_IRQS, 0, 0, irq_set, 20,
		     VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE, VFIO_PCI_MSIX_IRQ_INDEX,
		     1, 1);
	seed_end();
}

/* The last vector and the one after it, and descriptors with both parts of a message. */
static void seed_excess(void)
{
	const struct message message = {
		.header.command = COMMAND_SET_IRQS,
		.body.irq_set = { 20, VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
				  VFIO_PCI_MSIX_IRQ_INDEX, SOFT_VECTORS - 1, 2 },
	};
	const size_t size = sizeof(message.header) + sizeof(message.body.irq_set);

	start_seed();
	seed_step(MESSAGE, &(struct message_step){ 0 }, sizeof(struct message_step), &message,
		  size);
	seed_step(MESSAGE, &(struct message_step){ MESSAGE_MAX_FDS, EVENT, .split = 5 },
		  sizeof(struct message_step), &message, size);
	assert_int_equal(client.refusals, 2);
	seed_end();
}

static void seed_dma(bool shrinks)
{
	const uint32_t both = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;
	struct hw_cmd_entry entry = { .type = HW_CMD_TYPE_PCIE,
				      .in_length = RTE_BE32(16),
				      .out_length = RTE_BE32(16),
				      .status_own = HW_CMD_OWNED_BY_DEVICE };

	HW_SET(cmd_in, entry.in, opcode, HW_CMD_ENABLE_HCA);
	start_seed();
	SEED_MESSAGE(DMA_MAP, 1, RAM, dma_map, 32, both, 0, RAM_IOVA, RAM_BYTES);
	SEED_MESSAGE(DMA_MAP, 1, SECOND_RAM, dma_map, 32, VFIO_DMA_MAP_FLAG_READ, HW_PAGE_SIZE,
		     RAM_IOVA + RAM_BYTES, HW_PAGE_SIZE);
	SEED_MESSAGE(DMA_UNMAP, 0, 0, dma_unmap, 24, 0, RAM_IOVA + HW_PAGE_SIZE, HW_PAGE_SIZE);
	seed_write(VFIO_PCI_CONFIG_REGION_INDEX, PCI_COMMAND, PCI_COMMAND_MASTER << 24);
	seed_write(VFIO_PCI_BAR0_REGION_INDEX, HW_REG_CMDQ_ADDR_LOW, RAM_IOVA);
	seed_step(STORE, &(uint16_t){ 0 }, sizeof(uint16_t), &entry, sizeof(entry));
	if (shrinks)
		SEED(RESIZE, uint16_t, 0);
	seed_write(VFIO_PCI_BAR0_REGION_INDEX, HW_REG_CMD_DOORBELL, 1);
	assert_int_equal(client.socket < 0, shrinks);
	seed_end();
}

static void make_seeds(void)
{
	seed_questions();
	seed_interrupts();
	seed_excess();
	seed_dma(false);
	seed_dma(true);
}

const struct target nic_target = { "nic", KINDS, open_target, begin, end, take, make_seeds };
