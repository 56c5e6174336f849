"""LTTng-UST, in user space only, with a private session daemon for each run."""

import os
import pwd
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from bench.loads import Reader, Tool, build_pairs
from bench.session import PROGRAMS, Failure, Session, Skipped

COMMANDS = ["lttng", "lttng-sessiond", "babeltrace2", "pkg-config"]
FIELDS = r"[^}]*\}[^}]*\}, \{ "  # after the packet's context and the event's


def installed() -> bool:
    version = ["pkg-config", "--atleast-version=2.13", "lttng-ust"]
    return all(map(shutil.which, COMMANDS)) and subprocess.call(version) == 0


def counts(text: str) -> Counter[str]:
    """Babeltrace has no statistics, so this counts the events that it prints."""
    names = dict(re.findall(rf'pairs:name: {FIELDS}id = (\d+), text = "(.*)"', text))
    pushes = Counter(re.findall(rf'pairs:push_text: {FIELDS}text = "(.*)"', text))
    for number, count in Counter(re.findall(rf"pairs:push\w*: {FIELDS}id = (\d+)", text)).items():
        pushes[names.get(number, number)] += count
    pops = text.count("pairs:pop:")
    if pops != pushes.total():
        raise Failure(f"LTTng's trace has {pushes.total():,} pushes and {pops:,} pops")
    return pushes


def as_ordinary_user(folders: list[Path]) -> list[str]:
    """Root's daemon is always the system's, so root runs LTTng as nobody, in these folders."""
    if os.geteuid():
        return []
    nobody = pwd.getpwnam("nobody")
    for folder in folders:
        folder.parent.chmod(0o711)
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]


def tool(session: Session) -> Tool:
    if not installed():
        raise Skipped("install lttng-tools, liblttng-ust-dev (2.13 or later) and babeltrace2")
    home, buffers = session.folder / "lttng", session.shared_folder / "lttng"
    home.mkdir()
    buffers.mkdir()
    script, trace = home / "lttng.sh", home / "trace"
    shutil.copyfile(Path(__file__).with_name(script.name), script)
    program = build_pairs(
        session, f"-I{PROGRAMS}", "-llttng-ust", "-llttng-ust-common", api="lttng.h"
    )
    for path in script, program:
        path.chmod(0o755)
    return Tool(
        "LTTng",
        program,
        trace,
        Reader(["babeltrace2", "--no-delta", "--clock-cycles", trace], counts),
        launcher=[*as_ordinary_user([home, buffers]), "bash", script, trace, buffers],
        env={"LTTNG_HOME": str(home)},
        slowdown=40,
        peer=True,
    )
