/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands of each stage, and every opcode on an object that takes it. */
#include "command.h"
#include "guest.h"

uint32_t __real_slot_do(struct command command);
uint32_t __wrap_slot_do(struct command command);

static bool is_recording;

void seed_stage(struct stage_step step)
{
	seed_begin();
	seed_step(COMMAND, &step, sizeof(step), NULL, 0);
}

int64_t seed_command(struct command command)
{
	const struct hw_cmd_entry *entry = (struct hw_cmd_entry *)slot.pages[COMMAND_PAGE];

	seed_step(COMMAND, &(struct command_step){ .out_length = command.out_length },
		  sizeof(struct command_step), command.in, command.in_length);
	return HW_GET(cmd_out, entry->out, status) == HW_STATUS_OK
		       ? (int64_t)HW_GET(cmd_out, entry->out, object)
		       : -1;
}

/* So that what the device tests' driver does can be a seed. */
uint32_t __wrap_slot_do(struct command command)
{
	if (!is_recording)
		return __real_slot_do(command);
	int64_t object = seed_command(command);

	assert_true(object >= 0);
	return object;
}

static void record_stage(struct stage_step step)
{
	seed_stage((struct stage_step){ AFTER_RESET });
	is_recording = true;
	guest_set_stage(step);
	is_recording = false;
	if (step.stage == WITH_QP) {
		union wqe write = bare_write(600);

		write.control.index_opcode = RTE_BE32(HW_WQE_WRITE);
		seed_step(STORE, &(struct store_step){ QP_PAGE, HW_BLOCK_BYTES << LOG_RECEIVES },
			  sizeof(struct store_step), &write, HW_BLOCK_BYTES);
		seed_step(STORE, &(struct store_step){ RECORD_PAGE, 7 }, sizeof(struct store_step),
			  (uint8_t[]){ 1 }, 1);
		SEED(REGISTER, struct register_step, bare.uar * HW_PAGE_SIZE + HW_UAR_SEND_DOORBELL,
		     1, bare.self.qpn << 8);
	}
	seed_end();
}

/* The device says how long it must be, and which number it takes. */
static struct command plausible(uint16_t opcode)
{
	static const uint32_t objects[] = { 0x13, 0x12, 0x11, 0x10, 2, 1 };
	struct command command = command_of(opcode, 0);

	command.out_length = 2048;
	while (slot_try(command) == HW_STATUS_BAD_INPUT_LENGTH &&
	       command.in_length < sizeof(command.in))
		command.in_length += 16;
	for (size_t i = 0; i < COUNT_OF(objects); i++) {
		HW_SET(cmd_in, command.in, object, objects[i]);
		if (slot_try(command) != HW_STATUS_BAD_RESOURCE)
			break;
	}
	return command;
}

static void seed_each_opcode(void)
{
	static const uint16_t opcodes[] = {
#define COMMAND(name, opcode) opcode,
#include "opcodes.def"
#undef COMMAND
		HW_CMD_EXTENSION_QUERY_COUNTERS,
	};

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		seed_stage((struct stage_step){ WITH_ALL });
		const struct command command = plausible(opcodes[i]);

		seed_end();
		seed_stage((struct stage_step){ WITH_ALL });
		seed_command(command);
		seed_end();
	}
}

static void seed_port_registers(void)
{
	static const uint16_t registers[] = { HW_PORT_REG_PMTU,
					      HW_PORT_REG_PTYS,
					      HW_PORT_REG_PAOS,
					      HW_PORT_REG_PFCC,
					      HW_PORT_REG_PPCNT,
					      HW_PORT_REG_NODE_DESCRIPTION,
					      HW_PORT_REG_HOST_ENDIANNESS,
					      HW_PORT_REG_QCAM,
					      HW_PORT_REG_QPTS,
					      HW_PORT_REG_QPDPM,
					      HW_PORT_REG_QTCT,
					      HW_PORT_REG_QETCR };

	for (size_t i = 0; i < COUNT_OF(registers); i++) {
		struct command access = sized(HW_CMD_ACCESS_REG, 0, 272);

		access.out_length = access.in_length;
		HW_SET(cmd_in, access.in, op_mod, HW_ACCESS_REG_READ);
		HW_SET(access_register_in, access.in, register_id, registers[i]);
		seed_stage((struct stage_step){ WITH_CQ });
		seed_command(access);
		seed_end();
	}
}

static void seed_queues_in_a_umem(void)
{
	struct command umem = sized(HW_CMD_CREATE_UMEM, 0, HW_SIZE(create_umem_in) + 16);
	uint8_t *context = HW_AT(create_umem_in, umem.in, umem);

	seed_stage((struct stage_step){ WITH_CQ });
	HW_SET(umem, context, num_of_mtt, 2);
	hw_store_be64(HW_AT(umem, context, mtt), IOVA_OF(QP_PAGE));
	hw_store_be64(HW_AT(umem, context, mtt) + 8, IOVA_OF(RECORD_PAGE));
	uint32_t id = seed_command(umem);
	struct command qp = command_create_qp();
	struct command cq = command_create_cq();

	HW_SET(create_qp_in, qp.in, wq_umem_valid, 1);
	HW_SET(qpc, QPC_OF(qp), dbr_umem_valid, 1);
	HW_SET(qpc, QPC_OF(qp), dbr_addr, HW_PAGE_SIZE);
	hw_store_be32(qp.in + UMEM_CREATE_QP_ID, id);
	hw_store_be32(QPC_OF(qp) + UMEM_QPC_RECORD_ID, id);
	assert_true(seed_command(qp) >= 0);
	HW_SET(create_cq_in, cq.in, cq_umem_valid, 1);
	hw_store_be32(cq.in + UMEM_CREATE_CQ_ID, id);
	assert_true(seed_command(cq) >= 0);
	seed_end();
}

static void seed_cq_changes(void)
{
	seed_stage((struct stage_step){ WITH_QP });
	struct command resize = command_create_cq();
	const uint32_t uar = bare.uar * HW_PAGE_SIZE;

	HW_SET(cmd_in, resize.in, opcode, HW_CMD_MODIFY_CQ);
	HW_SET(cmd_in, resize.in, op_mod, HW_MODIFY_CQ_RESIZE);
	HW_SET(cmd_in, resize.in, object, bare.cq);
	HW_SET(modify_cq_in, resize.in, modify_field_select_resize_field_select,
	       HW_RESIZE_CQ_ALL_FIELDS);
	HW_SET(cqc, CQC_OF(resize), log_cq_size, 2);
	SEED(REGISTER, struct register_step, uar + HW_UAR_EQ_ARM, 0, bare.eq << 24);
	SEED(REGISTER, struct register_step, uar + HW_UAR_CQ_ARM, 1, bare.cq);
	assert_true(seed_command(resize) >= 0);
	seed_wqe((uint8_t[HW_SEGMENT_BYTES]){ [7] = 1, [11] = HW_WQE_SIGNALED }, HW_SEGMENT_BYTES);
	SEED(REMAP, struct remap_step, CQ_PAGE, READABLE);
	seed_wqe((uint8_t[HW_SEGMENT_BYTES]){ [7] = 1, [11] = HW_WQE_SIGNALED }, HW_SEGMENT_BYTES);
	SEED(REGISTER, struct register_step, HW_REG_CMDQ_ADDR_LOW, 0,
	     HW_INTERFACE_RESET << HW_INTERFACE_STATE_SHIFT);
	seed_end();
}

static void seed_capabilities(void)
{
	for (int page = HW_CAP_GENERAL; page <= HW_CAP_FLOW_TABLE; page++) {
		struct command query = command_of(HW_CMD_QUERY_HCA_CAP, 0);
		struct command set = sized(HW_CMD_SET_HCA_CAP, 0, sizeof(set.in));

		query.out_length = 2048;
		HW_SET(cmd_in, query.in, op_mod, page << 1);
		HW_SET(cmd_in, set.in, op_mod, page << 1);
		seed_stage((struct stage_step){ AFTER_RESET });
		seed_command(command_of(HW_CMD_ENABLE_HCA, 0));
		seed_command(query);
		seed_command(set);
		seed_end();
	}
}

void make_command_seeds(void)
{
	for (uint8_t service = 0; service < GUEST_SERVICES; service++)
		record_stage((struct stage_step){ WITH_QP, service });
	record_stage((struct stage_step){ WITH_ETHERNET });
	seed_each_opcode();
	seed_port_registers();
	seed_queues_in_a_umem();
	seed_cq_changes();
	seed_capabilities();
}
