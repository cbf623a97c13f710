"""One instance as CK's own build would compile it: alone, whole, and with CK's flags.

Only its pipelines are mended, as in all that ck-gen emits.
"""

import re

from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, optional_flags
from ck_gen.ck.tree import find_tree
from ck_gen.compile.compiler import find_compiler
from ck_gen.emit import cpp
from ck_gen.emit.safeguards import Safeguards
from tools.support.toolchain import HIPCC, device_assembly, run

# The linker fills in the last word, by where the kernel lies in its file.
_DISTANCE_TO_A_CONSTANT = re.compile(r"(s_getpc_b64.*\n\s*s_add_u32.*: \w{8}) \w{8}")


def compile_plainly(catalog, entry, folder, compiler=HIPCC):
    tree, gpu = find_tree(catalog.context.tree), catalog.gpu
    (folder / "ck").mkdir(parents=True)
    (folder / "ck/config.h").write_text(cpp.config_header(tree, [gpu]))
    safeguards = Safeguards(tree, [gpu], "")
    pipelines = (safeguards.fences | safeguards.pipelines(entry)).values()
    (folder / "plain.cpp").write_text("".join([*pipelines, cpp.instance_source([entry])]))
    common = common_options(tree, [gpu])
    wanted = optional_flags(common.clang, [*common.llvm, *entry.llvm_options])
    flags = [*base_flags(gpu), "-fPIC", *find_compiler(compiler).accepted(wanted, gpu)]
    folders = [f"-I{each}" for each in (".", *tree.include_dirs)]
    run(compiler, *flags, *folders, "-c", "plain.cpp", cwd=folder)
    return folder / "plain.o"


def machine_code(objects, scratch, arch="gfx942"):
    """By name, the encoded instructions of each kernel that multiplies."""
    kernels = {}
    for file in objects:
        _, *parts = re.split(r"(?m)^\w+ <(.+)>:$", device_assembly(file, scratch, arch))
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if re.search("v_mfma|v_wmma", text):
                code = _DISTANCE_TO_A_CONSTANT.sub(r"\1", text.rpartition("s_endpgm")[0])
                kernels[name] = re.findall(r"// \w+:((?: \w{8})+)", code)
    return kernels
