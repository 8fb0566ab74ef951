# SPDX-License-Identifier: BSD-3-Clause
"""The self-test's report, loaded as a profile of the software HCA."""

import json
import os
import re

import pytest

from programs import INFO, json_lines, run

REFUSED = "out=03000000005a5a5a0000000000000000 status=0x03"


def selftest(device, report):
    done = run(INFO, "--selftest", "--json", "--device", device, "--report", report)
    return {each["feature"]: each for each in map(json.loads, done.stdout.splitlines())}


def failures(results):
    return {name: each["reason"] for name, each in results.items() if each["result"] == "failed"}


def describe(profile):
    [device] = json_lines(run(INFO, "--json", "--device", f"soft,profile={profile}"))
    return {key: device[key] for key in ("model", "firmware", "capabilities", "limits")}


def saved(folder, content):
    path = folder / "card.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.txt"
    assert failures(selftest("soft,profile=cx5", path)) == {}
    return path.read_text()


@pytest.fixture(scope="module")
def card():
    return describe("cx5")


@pytest.mark.parametrize("profile", ["cx4", "cx7", "cx5-vf", "cx6dx,cap=xrc:0"])
def test_a_report_gives_the_card_that_it_was_made_on(tmp_path, profile):
    def outcomes(results):
        return {name: each["result"] for name, each in results.items()}

    original = selftest(f"soft,profile={profile}", tmp_path / "card.txt")
    copy = selftest(f"soft,profile={tmp_path}/card.txt", tmp_path / "copy.txt")
    assert failures(original) == {} and outcomes(copy) == outcomes(original)
    assert (copy["xrc"]["result"] == "skipped") == ("xrc" in profile)
    assert describe(tmp_path / "card.txt") == describe(profile)


def test_the_firmware_and_its_need_for_pages_are_the_cards(tmp_path, report):
    edited = re.sub(r"^firmware.*", "firmware 16.99.0042", report, flags=re.M)
    edited = re.sub(r"^(QUERY_PAGES in=0107000000000002\w+ out=\w{24})\w{8}", r"\g<1>00000123",
                    edited, flags=re.M)
    selftest(f"soft,profile={saved(tmp_path, edited)}", tmp_path / "copy.txt")
    copy = (tmp_path / "copy.txt").read_text()
    assert "\nfirmware 16.99.0042\n" in copy
    assert re.search(r"^MANAGE_PAGES in=0108000000000001\w{8}00000123", copy, re.M)


def refusing(report, command, times=0):
    edited, count = re.subn(rf"^({command}\w*) out=.*", rf"\1 {REFUSED}", report, count=times,
                            flags=re.M)
    assert count > 0
    return edited


@pytest.mark.parametrize("command, failing", [
    ("CREATE_SQ in=", {"ethernet", "ethernet_csum", "ethernet_tso", "ethernet_rss", "ethernet_vlan",
                       "arp", "cm"}),
    (r"CREATE_QP in=\w{50}08", {"qp1", "cm"}),
    (r"CREATE_QP in=\w{50}01", {"uc"})], ids=["send queues", "qp1", "uc"])
def test_what_the_card_refused_fails_here_too_and_nothing_else(tmp_path, report, command, failing):
    profile = saved(tmp_path, refusing(report, command))
    failed = failures(selftest(f"soft,profile={profile}", tmp_path / "copy.txt"))
    assert set(failed) == failing
    assert all("status 0x3, syndrome 0x5a5a5a" in reason for reason in failed.values())
    copy = (tmp_path / "copy.txt").read_text()
    assert copy.count("-- reopen\n") == len(failing)
    assert copy.count("\nINIT_HCA ") == 1 + len(failing)
    assert "status=0x03" in copy.partition(f"-- {min(failing)}\n")[2].partition("\n-- ")[0]


def test_a_command_that_the_card_also_took_is_not_refused(tmp_path, report, card):
    assert describe(saved(tmp_path, refusing(report * 2, "INIT_HCA in=", times=1))) == card


def test_the_report_of_a_card_that_did_not_open_loads(tmp_path, report):
    opening = refusing(report, "INIT_HCA in=").partition(REFUSED)
    profile = saved(tmp_path, f"{opening[0]}{REFUSED}\nopen failed\nmodel ConnectX-5\n")
    done = run(INFO, "--device", f"soft,profile={profile}")
    assert done.returncode == 1 and "refused INIT_HCA" in done.stderr


SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeffmodel ConnectX-5\n" + re.sub(r"^model.*", "", text, flags=re.M),
    "quoted": lambda text: "Here it is.\n\n> " + text.replace("\n", " \n> "),
    "tabs": lambda text: re.sub(" (in|out|status)=", r"\t\1=", text).rstrip(),
    "crashed": lambda text: text.partition("-- write\n")[0],
    "unanswered": lambda text: text + f"CREATE_CQ in={'04' + '0' * 30} out= status=none\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_it_loads_however_it_was_saved(tmp_path, report, card, saving):
    assert describe(saved(tmp_path, SAVINGS[saving](report))) == card


DAMAGES = {
    "empty": (lambda text: "", "no answer to QUERY_HCA_CAP.*--selftest"),
    "utf-16": (lambda text: text.encode("utf-16"), "save it as UTF-8"),
    "wrapped": (lambda text: re.sub(r"(.{998})", "\\1\n", text), r"line \d+: .*wrapped.*attach"),
    "broken at a space": (lambda text: text.replace(" in=", "\nin=", 1), "line 9: .*wrapped"),
    "cut": (lambda text: text[:text.index("SET_HCA_CAP") + 99], "cut short.*delete the line"),
    "not hex": (lambda text: text.replace(" in=0", " in=O", 1), "line 8: .*changed"),
    "short page": (lambda text: re.sub(r"(QUERY_HCA_CAP \S+ out=\w{64})\w+", r"\1", text),
                   "32 bytes, not 4112"),
    "no model": (lambda text: re.sub(r"^model.*", "", text, flags=re.M), "add a line such as"),
    "unknown model": (lambda text: "model Connect X5\n" + text, 'line 1: "Connect X5" is no card'),
    "two cards": (lambda text: text + "model ConnectX-7\n", "a file of its own"),
    "firmware": (lambda text: "firmware 16,35\r\n" + text, 'line 1: "16,35" is no firmware'),
    "pages": (lambda text: re.sub(r"(QUERY_PAGES \S+ out=\w{24})\w{8}", r"\g<1>ffffffff", text),
              "wants 4294967295 pages"),
    "kinds": (lambda text: "".join(f"X in={i:04x}{'0' * 28} {REFUSED}\n" for i in range(300)),
              "line 257: .*kinds of command"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_one_gets_the_cause_and_the_remedy(tmp_path, report, damage):
    spoil, message = DAMAGES[damage]
    done = run(INFO, "--device", f"soft,profile={saved(tmp_path, spoil(report))}")
    assert done.returncode == 1 and re.search(message, done.stderr), done.stderr


def test_what_is_no_report_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(257 << 20)
    for name, message in [("pipe", "not a file"), ("", "not a file"), ("huge", "at most 256 MiB"),
                          ("absent", "No such file")]:
        done = run(INFO, "--device", f"soft,profile={tmp_path}/{name}")
        assert done.returncode == 1 and message in done.stderr
