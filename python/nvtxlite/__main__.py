"""`nvtxlite run` on this interpreter, so that a script runs just as it would alone."""

import os
import sys

from . import installation
from .options import OPTIONS

USAGE = """\
Usage: python -m nvtxlite [options] SCRIPT [ARGUMENT...]
       python -m nvtxlite [options] -m MODULE [ARGUMENT...]

Records a Python program and its children, prints reports to stderr, and exits as it did.
The options are those that `nvtxlite run --help` lists."""


def _takes_next(word: str) -> bool:
    valued = [(option.name, option.letter) for option in OPTIONS.values() if option.takes_value]
    valued.append(("report", "r"))
    if word.startswith("--"):
        return any(name.startswith(word[2:]) for name, _ in valued)
    return any(word[1:] == letter for _, letter in valued)


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our options, and Python's arguments."""
    at = 0
    while at < len(words) and words[at].startswith("-") and words[at][:2] not in ("-", "-m"):
        if words[at] == "--":
            return words[:at], words[at + 1 :]
        at += 2 if _takes_next(words[at]) else 1
    return words[:at], words[at:]


def _interpreter() -> list[str]:
    """With the flags that it was given before -m, such as -u."""
    *flags, last = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    if not last.startswith("-"):
        last = flags.pop()
    letters = last.partition("m")[0]  # as in -um
    return [sys.executable, *flags[1:], *([letters] if letters != "-" else [])]


def main() -> int:
    options, program = _split(sys.argv[1:])
    if "-h" in options or "--help" in options:
        print(USAGE)
        return 0
    if not program:
        print(USAGE, file=sys.stderr)
        return 2
    if not program[0].startswith("-") and not os.path.exists(program[0]):
        print(
            f"nvtxlite: there is no script {program[0]!r}; use -m for a module, and the `nvtxlite` "
            "command to read a trace",
            file=sys.stderr,
        )
        return 127
    command = str(installation.command())
    os.execv(command, [command, "run", *options, "--", *_interpreter(), *program])


if __name__ == "__main__":
    sys.exit(main())
