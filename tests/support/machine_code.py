import re

from tools.support.toolchain import code_object, device_assembly


def patched(program, mnemonic, change, folder):
    """A copy of a program, with the first dword of each such instruction changed."""
    code = original = code_object(program, folder).read_bytes()
    pattern = rf"\t{mnemonic}\b.*// \w+: (\w{{8}})( \w{{8}})?"
    for first, second in set(re.findall(pattern, device_assembly(program, folder))):
        rest = bytes.fromhex(second)[::-1]
        old, new = (
            n.to_bytes(4, "little") + rest for n in (int(first, 16), change(int(first, 16)))
        )
        code = code.replace(old, new)
    assert code != original
    (folder / "patched").write_bytes(program.read_bytes().replace(original, code))
    (folder / "patched").chmod(0o755)
    return folder / "patched"
