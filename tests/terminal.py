"""Running a program on a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

PATIENCE = 120


class Terminal:
    """The streams named in `on` are the terminal; the others lead nowhere."""

    def __init__(self, command, env=None, on=("stdout", "stderr"), columns=80):
        self.fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **(env or {})}
        streams = {
            s: theirs if s in on else subprocess.DEVNULL for s in ("stdin", "stdout", "stderr")
        }
        session = ["setsid", "--ctty"] if "stdin" in on else ["setsid"]
        self.process = subprocess.Popen([*session, *map(str, command)], env=env, **streams)
        os.close(theirs)
        self.received = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read(self, until=None):
        """All that it has written, once that matches the pattern or else it has ended."""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while not (until and re.search(until.encode(), self.received)):
                assert select.select([self.fd], [], [], PATIENCE)[0], self.received
                self.received += os.read(self.fd, 65536)
        return self.received.decode().replace("\r\n", "\n")


def shown(command, env=None, status=0, **options):
    with Terminal(command, env, **options) as terminal:
        text = terminal.read()
        assert terminal.process.wait() == status, text
        return text


def left_on_screen(text):
    """What remains after each line was redrawn and erased."""
    lines = []
    for line in text.split("\n"):
        row = ""
        for part in line.split("\r"):
            before, erased, after = part.partition("\x1b[K")
            row = before + after if erased else part + row[len(part) :]
        lines.append(row)
    return "\n".join(lines)
