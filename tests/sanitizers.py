"""What a build from scripts/sanitize changes for the tests."""

import re
from pathlib import Path

import pytest
from harness import TESTS, cmake_value

SANITIZED = "-fsanitize" in cmake_value("CMAKE_C_FLAGS")
THREAD = "-fsanitize=thread" in cmake_value("CMAKE_C_FLAGS")


def unsanitized(reason):
    return pytest.mark.skipif(SANITIZED, reason=reason)


def without_tsan(reason):
    return pytest.mark.skipif(THREAD, reason=reason)


class Reports:
    """Any report fails its test, even from a process that is meant to die or is never heard."""

    def __init__(self, folder, monkeypatch):
        self.folder = Path(folder)
        self.folder.chmod(0o1777)  # for a process that changes user
        # The tests crash programs on purpose, and preload libraries ahead of the runtime.
        common = f"log_path={folder}/report:handle_segv=0:handle_sigbus=0"
        # The leak check crashes on a library's thread-local block that lies 16 bytes into a page.
        address = "verify_asan_link_order=0:intercept_tls_get_addr=0"
        monkeypatch.setenv("ASAN_OPTIONS", f"{common}:{address}")
        monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={TESTS}/leaks.supp:print_suppressions=0")
        # Beside ASan, only the summary of gcc's UBSan reaches the log.
        monkeypatch.setenv("UBSAN_OPTIONS", f"{common}:print_stacktrace=1:print_summary=1")
        races = f"suppressions={TESTS}/races.supp"
        monkeypatch.setenv("TSAN_OPTIONS", f"{common}:{races}:atexit_sleep_ms=0")

    def judge(self):
        texts = [path.read_text(errors="replace") for path in self.folder.iterdir()]
        for text in texts:
            if re.search(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|CHECK failed", text):
                pytest.fail(text[:6000], pytrace=False)
        if any("RTLD_DEEPBIND" in text for text in texts):
            pytest.skip("a sanitizer refuses the way that CUPTI loads its library for metrics")
        if any("starting new threads after multi-threaded fork" in text for text in texts):
            pytest.skip("ThreadSanitizer ends a child that makes a thread, as a drainer needs")
