# SPDX-License-Identifier: BSD-3-Clause
"""The checks that the build runs pass what is right, and fail on each thing that they look for."""

import subprocess
import sys
from pathlib import Path

import pytest

BUILDTOOLS = Path(__file__).resolve().parents[3] / "buildtools"


def compile_library(folder, source, *options):
    (folder / "lib.c").write_text(source)
    subprocess.run(["cc", "-O2", "-fPIC", "-shared", "-o", "lib.so", "lib.c", *options],
                   cwd=folder, check=True, timeout=120)
    return folder / "lib.so"


def check(tool, *arguments):
    return subprocess.run([sys.executable, BUILDTOOLS / tool, *arguments], capture_output=True,
                          text=True, timeout=120)


def hot_path(statement):
    return f"""
        #include <pthread.h>
        #include <sched.h>
        #include <string.h>
        static __attribute__((noinline)) void helper(int *p) {{ {statement}; }}
        void hot_post(int *p) {{ helper(p); }}
        void elsewhere(int *p) {{ __atomic_fetch_add(p, 1, __ATOMIC_SEQ_CST); }}
    """


@pytest.mark.parametrize("options", [[], ["-fno-plt"]])
@pytest.mark.parametrize("statement, words", [
    ("memcpy(p, p + 99, *p)", None),
    ("__atomic_fetch_add(p, 1, __ATOMIC_RELAXED)", "an atomic instruction"),
    ("p[1] = __atomic_exchange_n(p, 1, __ATOMIC_ACQUIRE)", "an atomic instruction"),
    ("pthread_mutex_lock((void *)p)", "calls pthread_mutex_lock"),
    ("sched_yield()", "calls sched_yield"),
    ('\n#ifdef __x86_64__\n__asm__("syscall")\n#else\n__asm__("svc 0")\n#endif\n', "a system call"),
])
def test_lockless_check(tmp_path, statement, words, options):
    library = compile_library(tmp_path, hot_path(statement), *options)
    result = check("check_lockless.py", library, "hot_", "post", "--stamp", tmp_path / "stamp")
    assert (result.returncode == 0) == (tmp_path / "stamp").exists() == (words is None)
    if words:
        assert "hot_post -> helper" in result.stderr and words in result.stderr


def test_lockless_check_notices_a_function_that_is_gone(tmp_path):
    library = compile_library(tmp_path, hot_path("*p = 1"))
    result = check("check_lockless.py", library, "hot_", "poll")
    assert result.returncode == 1 and "hot_poll is not in" in result.stderr


@pytest.mark.parametrize("defined, listed, declared, local, words", [
    ("a b", "a", "a", "local: *;", None),
    ("a", "a b", "a b", "local: *;", "but not in the library's exports"),
    ("a b", "a b", "a", "local: *;", "but not in the headers"),
    ("a b", "a", "a b", "local: *;", "b is in the headers, but not"),
    ("a b", "a", "a", "", "b is in the library's exports, but not"),
])
def test_symbol_check(tmp_path, defined, listed, declared, local, words):
    def each(names, form):
        return "".join(form % name for name in names.split())

    (tmp_path / "map").write_text(f"V1 {{ global: {each(listed, '%s; ')} {local} }};")
    (tmp_path / "api.h").write_text(each(declared, "const char *%s(int x,\n\tint y);\n")
                                    + "/* int c(void); */\nstatic inline int d(void)\n{\n}\n")
    library = compile_library(tmp_path, each(defined, "void %s(void) {}\n"),
                              "-Wl,--version-script=map,--undefined-version")
    result = check("check_symbols.py", library, tmp_path)
    assert (result.returncode == 0) == (words is None)
    assert (words or "") in result.stderr


API = """#include <stddef.h>
#include <stdint.h>
#define SLUICE_MOST 7
enum sluice_kind { SLUICE_ONE, SLUICE_TWO };
struct sluice_fixed { uint32_t a; union { uint32_t b; char c[4]; }; uint64_t reserved; };
struct sluice_attr { uint64_t wide; uint32_t d; uint32_t e; };
int sluice_make_sized(const struct sluice_attr *attr, size_t size, struct sluice_fixed *fixed);
"""


@pytest.mark.parametrize("old, new, words", [
    ("uint64_t reserved", "uint64_t meant", None),
    ("uint32_t e;", "uint32_t e; uint64_t more;", None),
    ("SLUICE_TWO", "SLUICE_TWO, SLUICE_THREE", None),
    ("uint32_t e;", "uint32_t e; uint32_t more;", "has padding at 20"),
    ("reserved;", "reserved; uint64_t more;", "must not change: struct sluice_fixed: size 16"),
    ("uint32_t d; uint32_t e;", "uint32_t e; uint32_t d;", "sluice_attr:   8 uint32_t d"),
    ("c[4]", "c[3]", "char[4] c"),
    ("SLUICE_ONE", "SLUICE_NONE, SLUICE_ONE", "must not change: SLUICE_TWO = 1"),
    ("MOST 7", "MOST 8", "must not change: SLUICE_MOST = 7"),
    ("*fixed", "**fixed", "must not change: sluice_make_sized"),
])
def test_abi_check(tmp_path, old, new, words):
    header, record = tmp_path / "api.h", tmp_path / "abi.txt"
    header.write_text(API)
    record.touch()
    assert check("check_abi.py", header, record, "--add").returncode == 0
    header.write_text(API.replace(old, new))
    assert check("check_abi.py", header, record).returncode == 1
    result = check("check_abi.py", header, record, "--add")
    assert (result.returncode == 0) == (words is None)
    assert (words or "") in result.stderr
