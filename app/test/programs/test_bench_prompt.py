# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench -i: on a terminal, and from files."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import pytest

from programs import BENCH, DEADLINE, children, finish, is_running, run, started, wait_until

PROMPT = "sluice> "


class Terminal:
    def __init__(self, *arguments):
        self.screen, self.line = pty.openpty()
        self.modes = termios.tcgetattr(self.line)
        self.unread = ""
        self.process = subprocess.Popen(
            [BENCH, "-i", *arguments], stdin=self.line, stdout=self.line, stderr=self.line,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def expect(self, pattern):
        """All that it shows up to the end of the match."""
        deadline = time.monotonic() + DEADLINE
        while not (match := re.search(pattern, self.unread)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.unread!r}"
            if select.select([self.screen], [], [], 0.1)[0]:
                self.unread += os.read(self.screen, 1 << 16).decode().replace("\033[0K", "")
        shown, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return shown

    def type(self, keys, pattern=f"(?s)\n.*?{PROMPT}"):
        os.write(self.screen, keys.encode())
        return self.expect(pattern)


@pytest.fixture
def terminal(short_tmp):
    terminal = Terminal()
    terminal.expect(PROMPT)
    yield terminal
    terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.screen)
    os.close(terminal.line)


@pytest.fixture
def script(tmp_path):
    def run_script(text, *arguments):
        path = tmp_path / "commands"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(BENCH, "--cmdline-file", path, *arguments)
    return run_script


def test_completion_help_and_history(terminal):
    assert "set transport ud" in terminal.type("se\ttr\tud\r")
    listed = terminal.type("show \t", PROMPT + "show ")
    assert all(view in listed for view in ("devices", "qps", "counters", "rates"))
    assert "set transport ud" in terminal.type("conf\t\r")
    assert "set transport ud" in terminal.type("\033[A\r")
    assert "4k" in terminal.type("set size ?", PROMPT + "set size ")
    assert "takes a size" in terminal.type("huge\r")
    assert "watch" in terminal.type("help\r")
    assert "soft" in terminal.type("show devices\r")
    terminal.type("\004", "\n")
    assert terminal.process.wait(DEADLINE) == 0
    assert termios.tcgetattr(terminal.line) == terminal.modes


def test_a_test_runs_behind_the_prompt(terminal, short_tmp):
    terminal.type("set qps 3\r")
    terminal.type("start write_bw\r")
    assert terminal.type("show qps\r").count(" RTS ") == 3
    assert "a test is running" in terminal.type("start\r")
    for ending_key in " ", "\003":
        terminal.type("watch\r", r"[1-9]\d* messages +\d+ msg/s +[\d.]+ Gb/s")
        terminal.type(ending_key)
    assert re.search(r"tx_vport\w+ +[1-9]", terminal.type("show counters\r"))
    assert re.search(r"3 QPs(?s:.*)64 KiB +[1-9]", terminal.type("stop\r"))
    terminal.type("start\r")
    [worker] = children(terminal.process.pid)
    terminal.type("quit\r", "retransmits")
    assert terminal.process.wait(DEADLINE) == 0
    assert not is_running(worker) and not any(short_tmp.iterdir())


def test_a_file_runs_tests_in_turn(script):
    done = script("set count 7\nset size 1k\nrun send_bw\n"
                  "set time 20ms\nunset size\nset verify\nstart read_lat\nwait\n"
                  "unset time\nstart atomic_bw\nwait 10ms\nstop\n"
                  "set count 2\nstart write_bw\n", "--json")
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["test"], each["size"], each["verified"]) for each in results] == [
        ("send_bw", 1024, False), ("read_lat", 8, True), ("atomic_bw", 8, True),
        ("write_bw", 65536, True)]
    assert (results[0]["messages"], results[3]["messages"]) == (7, 2)


def test_the_last_test_can_still_be_shown(script):
    shown = script("set count 12\nrun read_bw\nshow qps\nshow rates\n").stdout
    assert re.search(r"RTS .* 12 +12 +0\n", shown) and " 12 messages" in shown


def test_set_takes_every_option_of_the_command_line(script):
    options = set(re.findall(r"^  --([-\w]+)", run(BENCH, "--help").stdout, re.MULTILINE))
    parameters = set(re.findall(r"^  set ([-a-z]+)", script("help set").stdout, re.MULTILINE))
    assert options ^ parameters == {"interactive", "cmdline-file", "help", "version", "test"}


CONFIG = "set test send_bw\nset size 4096\nset verify on\nset loss 0.01\nset pcap a b.pcap\n"


@pytest.mark.parametrize("text", [
    CONFIG, CONFIG.replace("\n", "\r\n"), CONFIG.replace("\n", "\r"), CONFIG.encode("utf-8-sig"),
    CONFIG.encode("utf-16"), ("\ufeff" + CONFIG).encode("utf-16-be"),
    "\033[32m# typed\033[0m\n\n  SET\tTest SEND_BW\nset --size=4 KiB # a page\n"
    "set\u00a0verify\nset imm off\nset loss = 1%\nset pcap \u201ca b.pcap\u201d\n"], ids=range(7))
def test_files_as_people_save_them(script, text, tmp_path):
    (tmp_path / "saved").write_bytes(text if isinstance(text, bytes) else text.encode())
    done = script(f"load {tmp_path}/saved\nshow config")
    assert done.stdout.partition("\n")[2] == CONFIG, done.stderr


@pytest.mark.parametrize("line, reason", [
    ("strat", 'no command "strat"'), ("set sise 8", 'no parameter "sise"'),
    ("set size", "needs a value"), ("set loss 0,5", "fraction"), ("set verify maybe", "on or off"),
    ("start", "name a test"), ("stop now", "takes nothing"), ("show qps", "nothing to show"),
    ("wait soon", "no time"), ("load /nonexistent", "cannot read /nonexistent"),
    ("load {path}", "load itself"), ("\0", "not text"), ("x" * 5000, "too long"),
    ("run target", "the test failed")], ids=lambda text: text[:16].replace("\0", "nul"))
def test_a_bad_line_is_named_and_ends_the_file(script, tmp_path, line, reason):
    done = script(f"\r\n{line.format(path=tmp_path / 'commands')}\nshow devices\n")
    assert done.returncode == 1 and done.stdout == ""
    assert re.search(f"commands:2: .*{reason}", done.stderr), done.stderr


def test_commands_from_a_pipe():
    done = subprocess.run([BENCH, "-i", "send_lat", "--json"], input="start\nwait\n", text=True,
                          capture_output=True, timeout=DEADLINE)
    assert done.returncode == 1 and "input:2: this test runs until it is stopped" in done.stderr
    assert json.loads(done.stdout)["messages"] > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_test_outlives_the_prompt(short_tmp, tmp_path, ending):
    (tmp_path / "commands").write_text("start write_bw\nshow rates\nwait 100\n")
    with started(BENCH, "--cmdline-file", tmp_path / "commands") as prompt:
        assert "msg/s" in prompt.stdout.readline()
        [worker] = children(prompt.pid)
        prompt.send_signal(ending)
        assert finish(prompt).returncode in (128 + ending, -ending)
        wait_until(lambda: not is_running(worker) and not any(short_tmp.iterdir()))
