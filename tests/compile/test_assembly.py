import pytest

from ck_gen import CkGenError
from ck_gen.compile.assembly import as_assembly
from tools.support.toolchain import CLANG, run

pytestmark = pytest.mark.toolchain

OBJECT = r"""
#include <cstdio>
#include <stdexcept>
#include <string>
struct Base { virtual int get() { return 1; } };
struct Derived : Base { int get() override { return NUMBER; } };
inline std::string greeting = "\"made\" before\\main\t1";
static int calls;
extern "C" int absent() __attribute__((weak));
extern "C" void NAME(bool fails)
{
    static Base* volatile object = new Derived;
    struct Last { ~Last() { std::puts("unwound"); } } last;
    const int number = dynamic_cast<Derived*>(object)->get();
    std::printf("%s %d %d %d\n", greeting.c_str(), number, ++calls, !absent);
    if(fails)
        throw std::runtime_error("thrown");
}
"""
CALLER = r"""
#include <cstdio>
#include <stdexcept>
extern "C" __attribute__((visibility("hidden"))) void first(bool), second(bool);
extern "C" void both()
try
{
    asm(".include \"first.s\"\n.include \"second.s\"");
    first(false), second(false), first(true);
}
catch(const std::exception& error) { std::puts(error.what()); }
"""


def compiled(folder, source, *options):
    (folder / "a.cpp").write_text(source)
    run(CLANG, "-std=c++20", "-O2", "-fPIC", "-ffunction-sections", *options, "a.cpp", cwd=folder)


def test_two_objects_with_the_same_names_work_within_another_source(tmp_path):
    for number, name in enumerate(["first", "second"], 7):
        compiled(tmp_path, OBJECT, f"-DNAME={name}", f"-DNUMBER={number}", "-c")
        (tmp_path / f"{name}.s").write_text(as_assembly((tmp_path / "a.o").read_bytes(), [name]))
    compiled(tmp_path, CALLER, "-shared", "-o", "both.so")
    compiled(tmp_path, 'extern "C" void both(); int main() { both(); }', "./both.so")
    lines = [f'"made" before\\main\t1 {numbers} 1\nunwound\n' for numbers in ("7 1", "8 1", "7 2")]
    assert run("./a.out", cwd=tmp_path) == "".join(lines) + "thrown\n"


def test_a_relocation_that_it_doesnt_know_is_refused(tmp_path):
    compiled(tmp_path, "thread_local int n; int next() { return ++n; }", "-c")
    with pytest.raises(CkGenError, match="R_X86_64_TLSGD"):
        as_assembly((tmp_path / "a.o").read_bytes(), [])
