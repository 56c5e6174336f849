"""Starting the programs of programs/reliability under the recorder, and steering them."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, execute

TRACE = "t.nvtl"
every_way = pytest.mark.parametrize("way", ["run", "injected", "linked"])
both_drainers = pytest.mark.parametrize("way", ["run", "injected"])
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")


def wait_for(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return result


def alive(pid):
    """Whether any of its threads still runs."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return False
    return fields[0] not in "ZX" or int(fields[17]) > 1


class Launcher:
    """Each test gets a folder of its own for arenas, and can see what is left in it."""

    def __init__(self, nv, arena_folder):
        self.nv = nv
        self.arena_folder = arena_folder
        self.started = []

    def program(self, name, *flags):
        return self.nv.build(f"reliability/{name}.c", f"-I{ROOT}/lib", *flags)

    def faults(self, **variables):
        library = self.program("faults", "-shared", "-fPIC", "-fno-sanitize=all")
        return {"LD_PRELOAD": library, **variables}

    def prepare(self, way, name, *arguments, env=None):
        """The command line and the variables that record a program in one of the three ways."""
        env = {"NVTXLITE_OUTPUT": TRACE, "NVTXLITE_ARENA_DIR": self.arena_folder, **(env or {})}
        command = [self.program(name, *["-lnvtxlite"] * (way == "linked")), *arguments]
        if way == "injected":
            env["NVTX_INJECTION64_PATH"] = self.nv.library
        if way == "run":
            command = [self.nv.command, "-r", "none", *command]
        return [str(word) for word in command], {key: str(value) for key, value in env.items()}

    def run(self, way, *command, env=None, before=(), **options):
        command, env = self.prepare(way, *command, env=env)
        return execute([*before, *command], env=env, **options)

    def start(self, way, *command, env=None):
        return self.spawn(*self.prepare(way, *command, env=env))

    def spawn(self, command, env=None):
        """Starts it in a process group of its own, which the end of the test kills."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            command, env=os.environ | (env or {}), start_new_session=True, text=True, **pipes
        )
        self.started.append(process)
        return process

    def arenas(self):
        return list(self.arena_folder.iterdir())

    def helpers(self):
        """The pids of the helper processes that drain this test's arenas."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if f"/nvtxlite-drain\0{self.arena_folder}/".encode() in path.read_bytes():
                    found.append(int(path.parent.name))
        return found

    def kill_helpers(self):
        for pid in self.helpers():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            wait_for(lambda pid=pid: not alive(pid), "a helper to die")

    def stop_all(self):
        for process in self.started:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.communicate()


def meet(process):
    """Waits until the program is in meet_test()."""
    assert process.stdout.readline() == "here\n", process.communicate()[1]


def release(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    """Lets it run on, until it and all its children have closed stderr. Returns that text."""
    return process.communicate(timeout=120)[1]


def whole(info):
    return not (info["dropped"] or info["dropped_unknown"] or info["live"])


def warnings(info):
    return [note["text"] for note in info["notes"] if note["severity"] != "note"]
