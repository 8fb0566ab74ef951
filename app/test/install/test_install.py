# SPDX-License-Identifier: BSD-3-Clause
"""Installs the last commit from a tarball and from a git URL, and uses it as a stranger would."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILD = Path(os.environ.get("SLUICE_BUILD", ROOT / "build")).resolve()
PINGPONG = ROOT / "examples/pingpong.c"
QUICKLY = ["-Doptimization=0", "-Ddebug=false", "-Dwerror=true", "-Dlibdir=lib"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wundef", "-Werror"]

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=900, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout


def install(source, prefix, *options):
    run("meson", "setup", source / "build", source, f"--prefix={prefix}", *QUICKLY, *options)
    run("meson", "install", "-C", source / "build")


@pytest.fixture(scope="module")
def from_tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    shutil.rmtree(BUILD / "meson-dist", ignore_errors=True)
    run("meson", "dist", "-C", BUILD, "--no-tests", "--allow-dirty", "--formats", "gztar")
    [tarball] = (BUILD / "meson-dist").glob("*.tar.gz")
    shutil.unpack_archive(tarball, folder)
    [source] = folder.iterdir()
    install(source, folder / "prefix", "-Dtests=disabled", "-Ddocs=enabled")
    shutil.rmtree(source)
    return folder / "prefix"


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """A project that has fetched Sluice by git as its subproject, and is built and installed."""
    source = shutil.copytree(HERE / "parent", tmp_path_factory.mktemp("git") / "parent")
    shutil.copy(PINGPONG, source)
    (source / "subprojects").mkdir()
    (source / "subprojects/sluice.wrap").write_text(
        f"[wrap-git]\nurl = {ROOT.as_uri()}\nrevision = HEAD\ndepth = 1\n"
        "[provide]\ndependency_names = sluice\n")
    install(source, source.parent / "prefix")
    return source


@pytest.fixture(scope="module")
def from_git(parent):
    """Out of the reach of any path into the build."""
    parent.rename(parent.with_name("gone"))
    return parent.parent / "prefix"


@pytest.fixture(params=["from_tarball", "from_git"])
def prefix(request):
    return request.getfixturevalue(request.param)


def pkg_config(prefix, *options):
    return shlex.split(run("pkg-config", *options, "sluice",
                           env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}))


def check_pingpong(program, is_shared, **options):
    assert ("libsluice.so" in run("readelf", "--dynamic", program)) == is_shared
    assert "hit 20000 times" in run(program, **options)


def global_names(library, *options):
    lines = run("nm", "--defined-only", "--extern-only", *options, library).splitlines()
    return {line.split()[2].split("@")[0] for line in lines if re.match(r"\w+ [B-Z] ", line)}


def test_a_parent_project_links_it_either_way(parent):
    check_pingpong(parent / "build/shared", is_shared=True)
    check_pingpong(parent / "build/static", is_shared=False)


def test_the_benchmark_runs(prefix):
    result = json.loads(run(prefix / "bin/sluice-bench", "write_bw", "--pair", "--count", 100,
                            "--verify", "--json"))
    assert (result["messages"], result["errors"], result["verified"]) == (100, 0, True)


def test_what_is_loaded_into_other_programs_finds_the_library(prefix):
    library = str(prefix / "lib/libsluice.so")
    assert library in run(prefix / "bin/sluice-run", "cat", "/proc/self/maps")
    for driver in prefix.rglob("librte_net_sluice.so"):
        assert re.search(r"libsluice.so.0 => " + re.escape(str(prefix)), run("ldd", driver))


def test_an_example_builds_with_the_shared_library(prefix, tmp_path):
    run("cc", "-o", tmp_path / "a", PINGPONG, *pkg_config(prefix, "--cflags", "--libs"))
    check_pingpong(tmp_path / "a", is_shared=True,
                   env={**os.environ, "LD_LIBRARY_PATH": str(prefix / "lib")})


def test_an_example_builds_with_the_static_library(prefix, tmp_path):
    run("cc", "-o", tmp_path / "a", PINGPONG, "-Wl,--as-needed", "-l:libsluice.a",
        *pkg_config(prefix, "--static", "--cflags", "--libs"))
    check_pingpong(tmp_path / "a", is_shared=False)


def test_the_static_library_takes_no_name_of_the_programs(from_tarball):
    names = global_names(from_tarball / "lib/libsluice.a")
    assert names >= global_names(from_tarball / "lib/libsluice.so", "--dynamic") > set()
    assert [name for name in names if not name.startswith("sluice_")] == []


@pytest.mark.parametrize("compiler, language", [("cc", "-xc -std=c11"),
                                                ("c++", "-xc++ -std=c++11")])
def test_each_header_compiles_alone(from_tarball, compiler, language):
    headers = sorted((from_tarball / "include").glob("*.h"))
    assert {"sluice.h", "sluice_cq.h"} < {header.name for header in headers}
    for header in headers:
        run(compiler, *language.split(), *STRICT, "-fsyntax-only", "-I", header.parent, "-",
            input=f"#include <{header.name}>\n" * 2 + "int main(void) { return 0; }\n")


def test_c_plus_plus_links_with_every_function(from_tarball, tmp_path):
    names = global_names(from_tarball / "lib/libsluice.so", "--dynamic")
    uses = "".join(f"auto *use_{name} = &{name};\n" for name in names)
    run("c++", "-xc++", "-o", tmp_path / "a", "-", *pkg_config(from_tarball, "--cflags", "--libs"),
        input=f"#include <sluice.h>\n{uses}int main() {{}}\n")


def test_each_program_has_a_man_page_with_its_options(from_tarball):
    for program in (from_tarball / "bin").iterdir():
        page = (from_tarball / f"share/man/man1/{program.name}.1").read_text().replace("\\-", "-")
        options = re.findall(r"^ +(--[\w-]+)", run(program, "--help"), re.M)
        assert options and [option for option in options if option not in page] == []


def test_each_function_is_in_the_reference(from_tarball):
    manual = from_tarball / "share/man"
    for name in global_names(from_tarball / "lib/libsluice.so", "--dynamic"):
        link = (manual / f"man3/{name}.3").read_text()
        assert name in (manual / link.removeprefix(".so ").strip()).read_text()
    assert "Sleeping until a CQ" in (manual / "man3/sluice_notify.h.3").read_text()
    assert (from_tarball / "share/doc/sluice/html/index.html").exists()
