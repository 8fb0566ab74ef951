# SPDX-License-Identifier: BSD-3-Clause
"""Sluice in a guest, through the kernel's vfio-pci, an emulated IOMMU and huge pages."""

import json
import re
import signal

import pytest

from lab.machine import Machine, TapNic, nic_address, vfio_user_address
from lab.programs import af_packet, host_program

CARD, OTHER_CARD = vfio_user_address(0), vfio_user_address(1)
NEIGHBOUR = OTHER_CARD[:-1] + "1"  # a second function, and so in the same IOMMU group
IGB, VIRTIO = nic_address(0), nic_address(1)
HOST, GUEST = "192.0.2.1", "192.0.2.2"  # the two ends meet through the connection manager
AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"

# Messages are many packets long, and of a length that needs padding.
OPERATIONS = ["write_bw --size 70001", "write_bw --size 5001 --imm", "read_bw --size 70001",
              "send_bw --size 70001", "send_bw --size 5001 --imm", "atomic_bw --atomic add",
              "atomic_bw --atomic cas"]
MESSAGES = 40


@pytest.fixture(scope="module")
def guest(guest_build, network, start_nic, boot):
    network.veth("card", "peer", mtu=9000)
    cards = [start_nic("--port", af_packet("card")), start_nic()]
    nics = [TapNic(network.tap("igb"), "igb"), TapNic(network.tap("virtio"), "virtio-iommu")]
    running = boot(Machine(memory_mib=1536, iommu=True, hugepages=320, nics=nics,
                           vfio_user=[card.socket for card in cards],
                           qemu_arguments=["-device", f"virtio-rng-pci,addr={NEIGHBOUR[-4:]}"]))
    running.run(f"bind-driver vfio-pci {CARD} {OTHER_CARD} {NEIGHBOUR} {IGB} {VIRTIO}")
    return running


def check_result(output):
    [result] = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert (result["verified"], result["messages"], result["errors"]) == (True, MESSAGES, 0)


def bench(guest, network, guest_device, host_interface, work, guest_asks=True):
    """Runs one operation between the guest and a software HCA on the host."""
    in_guest = f"sluice-bench {guest_device} --ip 192.0.2.2/24"
    on_host = [host_program("sluice-bench"), "--port", af_packet(host_interface),
               "--ip", "192.0.2.1/24"]
    asking = f"{work} --count {MESSAGES} --depth 4 --verify --json --ack-timeout 18 --timeout 120"
    if guest_asks:
        with network.start([*on_host, "--listen", HOST]) as server:
            check_result(guest.run(f"{in_guest} {asking} --connect {HOST}"))
            server.check()
    else:
        with guest.start(f"exec {in_guest} --listen {GUEST}") as server:
            with network.start([*on_host, *asking.split(), "--connect", GUEST]) as client:
                check_result(client.check())
            server.check()


def test_the_bus_maps_memory_and_shares_containers(guest):
    assert "PASSED" in guest.run(f"test_vfio_bus {CARD} {OTHER_CARD} {IGB}")


def test_msi_x_reaches_an_eventfd(guest):
    assert "PASSED" in guest.run(f"SLUICE_TEST_DEVICE={CARD} test_vfio_driver interrupts")


@pytest.mark.parametrize("work", OPERATIONS)
def test_each_operation_reaches_a_peer_on_the_host(guest, network, work):
    bench(guest, network, f"--device {CARD}", "peer", work)


@pytest.mark.parametrize("work", ["write_bw --size 70001", "read_bw --size 70001",
                                  "send_bw --size 70001 --imm", "atomic_bw"])
def test_the_card_answers_a_peer_on_the_host(guest, network, work):
    bench(guest, network, f"--device {CARD}", "peer", work, guest_asks=False)


@pytest.mark.parametrize("address, tap", [(IGB, "igb"), (VIRTIO, "virtio")], ids=["igb", "virtio"])
@pytest.mark.parametrize("work, guest_asks", [("write_bw --size 70001", True),
                                              ("read_bw --size 70001", False),
                                              ("send_bw --size 70001", False)])
def test_the_software_hca_runs_on_an_ordinary_nic(guest, network, address, tap, work, guest_asks):
    bench(guest, network, f"--port {address}", tap, f"{work} --mtu 1024", guest_asks)


def test_the_functional_tests_pass_through_vfio(guest):
    output = guest.run(f"SLUICE_TEST_DEVICE={OTHER_CARD} sluice-test-api", timeout=600)
    assert len(re.findall(r"\[ +OK \]", output)) > 3 * output.count("skipped: ")


def test_cross_channel_tasks_run_through_vfio(guest):
    output = guest.run(f"SLUICE_TEST_DEVICE={OTHER_CARD} sluice-test-channel", timeout=600)
    assert re.search(r"OK \] three_nodes_of_one_device", output)
    assert re.search(r"OK \] graphs_match_the_model", output)


@pytest.mark.parametrize("topic, case", [("sleep", "no_wake_up_is_lost"),
                                         ("tidy", "opening_and_closing_leaks_nothing"),
                                         ("lcores", "each_lcore_matches_the_model")])
def test_sleep_tidiness_and_many_lcores_through_vfio(guest, topic, case):
    output = guest.run(f"SLUICE_TEST_DEVICE={OTHER_CARD} sluice-test-embed {topic}", timeout=600)
    assert re.search(rf"OK \] {case}$", output, re.M)


def test_sluice_run_drives_a_card(guest):
    assert "PASSED" in guest.run(f"sluice-run --device {OTHER_CARD} verbs-checks objects")


def test_the_self_test_passes_and_traces_its_commands(guest):
    guest.run(f"sluice-info --device {CARD} --selftest --report report.txt")
    assert "RTR2RTS_QP" in (guest.share / "report.txt").read_text()


def test_a_start_follows_kill_9_in_mid_traffic(guest, network):
    peer = [host_program("sluice-bench"), "--port", af_packet("peer"), "--ip", "192.0.2.1/24"]
    with network.start([*peer, "--listen", HOST]):
        before = network.frames_received("peer")
        victim = guest.start(f"exec sluice-bench read_bw --device {CARD} --ip 192.0.2.2/24 "
                             f"--connect {HOST} --time 300 --ack-timeout 18")
        victim.wait_for(lambda: network.frames_received("peer") > before + 20)
        assert "IOMMU group is in use" in guest.run_failing(f"sluice-info --device {CARD}")
        victim.send_signal(signal.SIGKILL)
        assert victim.wait() == 128 + signal.SIGKILL
    bench(guest, network, f"--device {CARD}", "peer", "read_bw")


def mend(guest, message):
    """Runs the command that a message offers."""
    guest.run(re.search(r'run "(.*?)"', message)[1].replace("sudo ", ""))


def test_cards_are_listed_with_obstacles_whose_remedies_work(guest):
    def obstacles():
        lines = guest.run("sluice-info --json 2>/dev/null").splitlines()
        return {entry["name"]: entry.get("obstacle") for entry in map(json.loads, lines)}

    guest.run(f"bind-driver pci-stub {CARD}; bind-driver virtio-pci {NEIGHBOUR}")
    found = obstacles()
    assert "still bound to pci-stub" in found[CARD]
    assert "not viable" in found[OTHER_CARD] and f"{NEIGHBOUR} (virtio-pci)" in found[OTHER_CARD]
    mend(guest, found[CARD])
    mend(guest, found[OTHER_CARD])
    assert obstacles() == {CARD: None, OTHER_CARD: None, "soft": None}


def test_a_plain_user_is_led_from_obstacle_to_success(guest):
    def info(limit_mib, eal=""):
        return f"ulimit -l {limit_mib * 1024}; {AS_NOBODY} sluice-info {eal} --device {CARD}"

    message = guest.run_failing(info(8))
    assert "no permission" in message
    mend(guest, message)
    assert "limit is 8192 KiB and VFIO needs 65536 KiB" in guest.run_failing(info(8))
    assert "no huge pages" in guest.run_failing(info(256, "--no-huge --no-pci --no-shconf --"))
    guest.run(info(256))


def test_neither_the_kernel_nor_qemu_saw_anything_wrong(guest):
    assert guest.kernel_trouble() == []
    assert [line for line in guest.qemu.output.splitlines() if "error recovery" not in line] == []
