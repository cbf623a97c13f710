"""Where the program starts."""

import signal


def start() -> None:
    # Until a command runs there is nothing to clean up, so Ctrl-C may end the process at once.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    from ck_gen.cli import main

    main(prog_name="ck-gen")


if __name__ == "__main__":
    start()
