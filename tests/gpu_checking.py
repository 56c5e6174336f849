"""An installation of gpu-check whose GPU is the double, and whose programs a test chooses."""

import json
import re
import shlex
import shutil
import sys
import tarfile
from pathlib import Path

from harness import ROOT, execute

TOOL = ROOT / "tools/gpu-check"


class Checker:
    def __init__(self, gpu):
        self.gpu = gpu
        self.prefix = Path("prefix").resolve()
        self.programs = self.prefix / "libexec/nvtxlite/gpu-check"
        self.programs.mkdir(parents=True)
        shutil.copytree(TOOL / "gpu_check", self.programs / "gpu_check")
        (self.prefix / "bin").mkdir()
        shutil.copy(TOOL / "gpu-check", self.prefix / "bin")
        (self.prefix / "bin/nvtxlite").symlink_to(gpu.nv.command)
        (self.prefix / "lib").symlink_to(gpu.nv.lib)
        self.command = [sys.executable, self.prefix / "bin/gpu-check", "--save", "saved"]
        self.archive = Path("saved/gpu-check.tar.gz")
        self.env = {"LD_LIBRARY_PATH": gpu.env["LD_LIBRARY_PATH"]}
        self.output = ""
        self._scripts = 0

    def play(self, script):
        """A shell command that plays a script."""
        self._scripts += 1
        path = script.save(f"script-{self._scripts}.txt")
        return "exec " + shlex.join([str(self.gpu.player()), str(path)])

    def install(self, name, program):
        """A program is a script for the double, or the text of a shell script."""
        path = self.programs / name
        text = program if isinstance(program, str) else self.play(program)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def run(self, *arguments, status, env=None):
        """Returns the results in the archive, by name. Sets self.output."""
        env = {**self.env, **(env or {})}
        result = execute([*self.command, *arguments], env, None, timeout=600)
        self.output = result.stdout
        assert status in (None, result.returncode), result.stdout + result.stderr
        return self.results()

    def files(self):
        return files_in(self.archive)

    def results(self):
        checks = json.loads(self.files()["results.json"])["checks"]
        return {check["name"]: check for check in checks}


def files_in(archive):
    with tarfile.open(archive) as tar:
        return {re.sub("^gpu-check/", "", m.name): tar.extractfile(m).read() for m in tar}


def failures(result):
    """The findings that do not hold, and the reason if the check did not reach its end."""
    texts = [text for passed, text in result["findings"] if passed is False]
    return texts + [result["reason"]] * bool(result["reason"])
