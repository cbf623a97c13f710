"""One emulation in a process of its own: `python -m ck_gen.run.emulator SETUP RESULT COMMAND...`"""

import sys
from pathlib import Path

import msgspec

from ck_gen.run.emulator.messages import Setup
from ck_gen.run.emulator.runtime import run_program

if __name__ == "__main__":
    setup, result_file, *command = sys.argv[1:]
    emulation = run_program(command, msgspec.json.decode(setup, type=Setup))
    Path(result_file).write_bytes(msgspec.json.encode(emulation))
