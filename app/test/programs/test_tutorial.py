# SPDX-License-Identifier: BSD-3-Clause
"""The tutorial's own code and commands, which must print what the page shows."""

import json
import os
import re

from programs import BUILD, ROOT, finish, run, started, wait_until

PAGE = (ROOT / "doc/start/tutorial.md").read_text()
LINK = "local=tutorial"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def commands_of(block):
    return "\n".join(re.findall(r"^\$ (.*)", block, re.M))


def output_of(block):
    return re.sub(r"^\$ .*\n", "", block, flags=re.M)


def sanitizer_flag():
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    [value] = [option["value"] for option in options if option["name"] == "b_sanitize"]
    names = value if isinstance(value, str) else ",".join(value)
    return "" if names in ("", "none") else f"-fsanitize={names}"


def install_under(prefix):
    """Stands in for the page's "meson install", which app/test/install tests."""
    (prefix / "lib/pkgconfig").mkdir(parents=True)
    for library in (BUILD / "lib").glob("libsluice.so*"):
        (prefix / "lib" / library.name).symlink_to(library)
    uninstalled = (BUILD / "meson-uninstalled/sluice-uninstalled.pc").read_text()
    (prefix / "lib/pkgconfig/sluice.pc").write_text(
        uninstalled.replace("Cflags:", f"Cflags: -Wall -Wextra -Werror {sanitizer_flag()}"))


def test_the_tutorial_prints_what_it_shows(short_tmp):
    prepare, build, server, client = blocks("console")
    assert LINK in commands_of(server) and LINK in commands_of(client)
    environment = {**os.environ, "HOME": str(short_tmp), "XDG_RUNTIME_DIR": str(short_tmp)}

    def in_a_terminal(commands):
        script = f"{commands_of(prepare)}\n{commands}".replace(LINK, f"local={short_tmp}/link")
        return "bash", "-e", "-c", script

    def check(done, block):
        assert (done.returncode, done.stderr, done.stdout) == (0, "", output_of(block))

    install_under(short_tmp / "sluice")
    folder = short_tmp / run(*in_a_terminal("pwd"), env=environment).stdout.strip()
    assert folder.parent == short_tmp
    for source in blocks("c"):
        (folder / source.split()[1]).write_text(source)  # Each begins with /* its name */.
    check(run(*in_a_terminal(commands_of(build)), env=environment), build)

    printed = short_tmp / "printed"
    with printed.open("w") as file, \
            started(*in_a_terminal(commands_of(server)), env=environment, stdout=file) as process:
        wait_until(lambda: printed.read_text() or process.poll() is not None)
        assert process.poll() is None, finish(process).stderr
        check(run(*in_a_terminal(commands_of(client)), env=environment), client)
        done = finish(process)
    done.stdout = printed.read_text()
    check(done, server)
