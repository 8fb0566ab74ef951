# SPDX-License-Identifier: BSD-3-Clause
"""Gives every bit of a command a name, from the tables in drivers/common."""

import re
from pathlib import Path
from typing import Iterator, NamedTuple

from .trace import Command, bits

TABLES = Path(__file__).resolve().parents[2] / "drivers/common"
FIELD = re.compile(r"^FIELD\((\w+), (\w+), (\w+), (\w+)\)", re.MULTILINE)

# Commands whose layout is not NAME_in.
SHARED_LAYOUTS = {"ACCESS_REG": "access_register_in", "SET_FLOW_TABLE_ENTRY": "set_fte_in",
                  "DELETE_FLOW_TABLE_ENTRY": "delete_fte_in", "DETACH_FROM_MCG": "attach_to_mcg_in",
                  **dict.fromkeys(["RST2INIT_QP", "INIT2INIT_QP", "RTR2RTS_QP", "RTS2RTS_QP",
                                   "SQERR2RTS_QP"], "init2rtr_qp_in")}
# Fields that hold another layout.
NESTED = {"qpc": "qpc", "primary_address_path": "ads", "cq_context": "cqc",
          "eq_context_entry": "eqc", "memory_key_mkey_entry": "mkc",
          "roce_address": "roce_addr_layout", "nic_vport_context": "nic_vport_context",
          "field_select": "modify_nic_vport_field_select", "dct_context_entry": "dctc",
          "xrc_srq_context_entry": "xrc_srqc", "wq": "wq", "rqt_context": "rqtc",
          "flow_table_context": "flow_table_context", "flow_context": "flow_context",
          "match_criteria": "fte_match_set_lyr_2_4", "match_value": "fte_match_set_lyr_2_4",
          "rx_hash_field_selector_outer": "rx_hash_field_select"}
CAPABILITY_PAGES = {0: "cmd_hca_cap", 3: "atomic_caps", 4: "roce_cap"}
REGISTERS = {0x5003: "pmtu_reg", 0x5004: "ptys_reg", 0x5006: "paos_reg", 0x5008: "ppcnt_reg"}
# Lists of pages. Of each entry only the bits below the address say anything about a driver.
PAGE_LISTS = {"pas", "klm_pas_mtt"}
PAGE_FLAG_BITS = 12
# Lists of objects and of addresses. Their lengths are in other fields.
NAME_LISTS = {"rq_num", "current_uc_mac_address"}
DESTINATION_BYTES = 8


class Field(NamedTuple):
    name: str
    offset: int
    width: int  # 0 for a list that runs to the end


class Layouts:
    def __init__(self) -> None:
        self._fields: dict[str, list[Field]] = {}
        for table in sorted(TABLES.glob("layout_*.def")):
            for layout, name, offset, width in FIELD.findall(table.read_text()):
                self._fields.setdefault(layout, []).append(
                    Field(name, int(offset, 0), int(width, 0)))

    def get(self, message: bytes, layout: str, name: str) -> int:
        [field] = [field for field in self._fields[layout] if field.name == name]
        return bits(message, field.offset, field.width)

    def _inner_layout(self, command: Command, name: str) -> str:
        if name == "capability":
            return CAPABILITY_PAGES.get(self.get(command.input, "cmd_in", "op_mod") >> 1, "")
        if name == "register_data":
            return REGISTERS.get(self.get(command.input, "access_register_in", "register_id"), "")
        if name == "ctx":  # CREATE_SQ and MODIFY_SQ have an sqc, and so on
            return f"{command.name.partition('_')[2].lower()}c"
        return NESTED.get(name, "")

    def _leaves(self, command: Command, layout: str, base: int) -> Iterator[Field]:
        for name, offset, width in self._fields.get(layout, []):
            inner = self._inner_layout(command, name)
            if inner:
                yield from (leaf._replace(name=f"{inner.removesuffix('_layout')}.{leaf.name}")
                            if "." not in leaf.name else leaf
                            for leaf in self._leaves(command, inner, base + offset))
            elif name != "capability":
                yield Field(name, base + offset, width)

    def decode(self, command: Command) -> dict[str, int]:
        """The input's fields. Words with set bits that no field names are called bits@OFFSET."""
        layout = SHARED_LAYOUTS.get(command.name, f"{command.name.lower()}_in")
        message = command.input
        total = len(message) * 8
        unnamed = int.from_bytes(message, "big")
        values = {}
        # The command's own fields come first, as they may lie where the header has "object".
        for name, offset, width in [*self._leaves(command, layout, 0),
                                    *self._leaves(command, "cmd_in", 0)]:
            leaf = name.rpartition(".")[2]
            if leaf in PAGE_LISTS:
                values[f"{name}.flags"] = page_flags(message[offset // 8:])
                width = total - offset
            elif leaf == "destination":  # a byte for the type of each, in order
                values[f"{name}.types"] = int.from_bytes(
                    message[offset // 8::DESTINATION_BYTES].rstrip(b"\0"), "big")
                width = total - offset
            elif leaf in NAME_LISTS:
                width = total - offset
            elif width > 0:
                values[name] = bits(unnamed.to_bytes(len(message), "big"), offset, width)
            width = min(width, total - offset)
            if width > 0:
                unnamed &= ~(((1 << width) - 1) << (total - offset - width))
        rest = unnamed.to_bytes(len(message), "big")
        words = ((offset, bits(rest, offset, 32)) for offset in range(0, total, 32))
        values.update({f"bits@{offset:#x}": word for offset, word in words if word != 0})
        return values


def page_flags(entries: bytes) -> int:
    flags = 0
    for end in range(64, len(entries) * 8 + 1, 64):
        flags |= bits(entries, end - PAGE_FLAG_BITS, PAGE_FLAG_BITS)
    return flags
