# SPDX-License-Identifier: BSD-3-Clause
"""Pairs each of Sluice's commands with one of Linux's, and finds where they differ."""

from typing import Callable, NamedTuple

from .layouts import Layouts
from .trace import Command, TraceError

# Of the commands with one name, only those that agree in these fields are for the same thing.
TELLING_FIELDS = ("op_mod", "register_id", "qpc.st", "roce_addr.source_l3_address",
                  "nic_vport_context.allowed_list_type", "tirc.disp_type", "bitmask",
                  "modify_bitmask", "flow_context.destination.types")
QUEUES = ("CREATE_CQ", "CREATE_RMP", "CREATE_XRC_SRQ", "CREATE_DCT")
VPORT_SELECTOR = "modify_nic_vport_field_select."
# Not fields, but what else may differ.
SENT, ORDER = "(sent)", "(order)"

Fields = dict[str, int]


class Difference(NamedTuple):
    kind: str
    field: str
    sluice: int
    linux: int

    def __str__(self) -> str:
        return f"{self.kind} {self.field} {self.sluice:#x} {self.linux:#x}"


class Result(NamedTuple):
    commands: list[str]  # the kinds that both sent
    differences: list[Difference]


def kind_of(name: str, fields: Fields) -> str:
    """Such as ACCESS_REG/1/5003, or MODIFY_NIC_VPORT_CONTEXT/mtu. Zeros are left out."""
    parts = [f"{fields[field]:x}" for field in TELLING_FIELDS if fields.get(field)]
    parts += [field.removeprefix(VPORT_SELECTOR) for field, value in fields.items()
              if field.startswith(VPORT_SELECTOR) and value]
    return "/".join([name, *parts])


def by_kind(layouts: Layouts, trace: list[Command]) -> dict[str, list[Fields]]:
    """In the order in which each kind was first sent."""
    kinds: dict[str, list[Fields]] = {}
    for command in trace:
        fields = layouts.decode(command)
        kinds.setdefault(kind_of(command.name, fields), []).append(fields)
    if "INIT_HCA" not in kinds:
        raise TraceError("a trace has no INIT_HCA: it must start before its driver does")
    return kinds


def differences_of(kind: str, ours: Fields, theirs: Fields) -> list[Difference]:
    return [Difference(kind, field, ours.get(field, 0), theirs.get(field, 0))
            for field in {**ours, **theirs} if ours.get(field, 0) != theirs.get(field, 0)]


def order_differences(ours: list[str], theirs: list[str]) -> list[Difference]:
    """Up to INIT_HCA the firmware cares about order. The values are positions."""
    ours, theirs = (kinds[:kinds.index("INIT_HCA")] for kinds in (ours, theirs))
    ours, theirs = [k for k in ours if k in theirs], [k for k in theirs if k in ours]
    return [Difference(kind, ORDER, position, theirs.index(kind))
            for position, kind in enumerate(ours) if theirs[position] != kind]


def counterparts(kind: str, position: int, count: int, sent: list[Fields]) -> list[Fields]:
    """
    Those of Linux's commands that one of our `count` may stand for. Linux's last QPs are ours, in
    order. Its last CQ or SRQ is our first, and our others are stand-ins, as its first are. Other
    commands it also sends at its own pace, as when it fills its cache of keys.
    """
    name = kind.split("/")[0]
    if name.endswith("_QP") and count <= len(sent):
        return [sent[position - count]]
    return sent[-1:] if name in QUEUES and position == 0 else sent[::-1]


def compare(layouts: Layouts, sluice: list[Command], linux: list[Command],
            is_known: Callable[[Difference], bool]) -> Result:
    """The nearest counterpart has the fewest unknown differences, so one more can only help."""
    def distance(differences: list[Difference]) -> tuple[int, int]:
        return sum(not is_known(difference) for difference in differences), len(differences)

    ours, theirs = by_kind(layouts, sluice), by_kind(layouts, linux)
    found = order_differences(list(ours), list(theirs))
    for kind in {**ours, **theirs}:
        if kind not in ours or kind not in theirs:
            found.append(Difference(kind, SENT, int(kind in ours), int(kind in theirs)))
            continue
        for position, fields in enumerate(ours[kind]):
            others = counterparts(kind, position, len(ours[kind]), theirs[kind])
            candidates = [differences_of(kind, fields, other) for other in others]
            nearest = min(candidates, key=distance)
            found += nearest
    return Result([kind for kind in ours if kind in theirs], list(dict.fromkeys(found)))
