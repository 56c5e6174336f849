"""Python, with the package as the build tree holds it."""

import importlib
import sys
import textwrap
from pathlib import Path

import pytest
from harness import BUILD, cmake_value, execute


class Python:
    def __init__(self):
        self.folder = BUILD / "python"
        if not (self.folder / "nvtxlite/__init__.py").exists():
            pytest.skip("the Python package is not built: it needs Cython, and no sanitizer")
        self.executable = cmake_value("Python_EXECUTABLE")
        self.env = {"PYTHONPATH": self.folder}

    def __call__(self, *arguments, env=None, under=(), **options):
        """Runs the interpreter as harness.execute does, after the words of `under`."""
        command = [*under, self.executable, *arguments]
        return execute(command, env={**self.env, **(env or {})}, **options)

    def run(self, source, *arguments, **options):
        """Saves source text, dedented, as script.py, and runs it."""
        Path("script.py").write_text(textwrap.dedent(source))
        return self("script.py", *arguments, **options)

    def imported(self):
        sys.path.insert(0, str(self.folder))
        return importlib.import_module("nvtxlite")
