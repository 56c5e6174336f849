"""`run` passes each signal on once, and stops and ends as its program does."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from launching import wait_for
from terminal import Terminal

# Real-time signals come last, so the highest shows that nothing else is on its way.
LISTENER = """
import os, signal
everything = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, everything)
print(os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(everything).si_signo, flush=True)
"""
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGRTMAX})


def stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


@pytest.fixture
def start(nv):
    """Starts `run` as a shell would, in a group of its own. Gives it, and its program's pid."""
    started = []

    def begin(*command):
        words = [nv.command, "-r", "none", *command]
        started.append(subprocess.Popen(words, stdout=subprocess.PIPE, process_group=0))
        return started[0], int(started[0].stdout.readline())

    yield begin
    os.killpg(started[0].pid, signal.SIGKILL)
    started[0].communicate()


@pytest.mark.parametrize("senders", [[os.kill], [os.killpg, os.kill]], ids=["run", "both"])
def test_every_signal_arrives_once(start, senders):
    run, _ = start(sys.executable, "-c", LISTENER)
    for number in CATCHABLE:
        for send in senders:
            send(run.pid, number)
            assert int(run.stdout.readline()) == number
            os.kill(run.pid, signal.SIGRTMAX)
            assert int(run.stdout.readline()) == signal.SIGRTMAX


def test_real_time_signals_queue(start):
    run, _ = start(sys.executable, "-c", LISTENER)
    for send in [os.kill, os.killpg] * 20:
        send(run.pid, signal.SIGRTMIN)
    os.kill(run.pid, signal.SIGRTMAX)
    assert [int(run.stdout.readline()) for _ in range(41)] == [signal.SIGRTMIN] * 40 + [
        signal.SIGRTMAX
    ]


@pytest.mark.parametrize("stop", ["run", "group", "program"])
@pytest.mark.parametrize("resume", ["run", "group", "program"])
def test_run_stops_and_continues_with_its_program(start, stop, resume):
    run, program = start("sh", "-c", "echo $$; exec sleep 600")
    targets = {"run": run.pid, "group": -run.pid, "program": program}
    for _ in range(2):
        os.kill(targets[stop], signal.SIGTSTP)
        wait_for(lambda: stopped(run.pid) and stopped(program), "both to stop")
        os.kill(targets[resume], signal.SIGCONT)
        wait_for(lambda: not stopped(run.pid) and not stopped(program), "both to continue")


def test_run_ends_by_the_signal_after_its_tables_with_no_core(nv):
    allow_cores = ["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh"]
    command = [*allow_cores, nv.command, "-o", "t", "sh", "-c", "ulimit -c 0; kill -SEGV $$"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as run:
        assert b"wrote t.nvtl" in run.stderr.read()
        ending = os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


def test_a_terminal_suspends_resumes_and_interrupts(nv):
    program = f"{nv.command} -r none sh -c 'echo $((6*7)):$$:; exec sleep 600'"
    Path("loop").write_text(f"for i in 1 2 3; do {program}; done\n")
    with Terminal(["bash", "--norc"], on=("stdin", "stdout", "stderr")) as terminal:
        os.write(terminal.fd, b"unset HISTFILE; bash loop\n")
        pid = int(terminal.read(r"42:\d+:").split("42:")[1].split(":")[0])
        os.write(terminal.fd, b"\x1a")
        terminal.read("Stopped")
        wait_for(lambda: stopped(pid), "the program to stop")
        os.write(terminal.fd, b"fg\n")
        wait_for(lambda: not stopped(pid), "the program to continue")
        os.write(terminal.fd, b"\x03")
        wait_for(lambda: not Path(f"/proc/{pid}").exists(), "the program to end")
        os.write(terminal.fd, b"echo $((5*5))done\n")
        assert terminal.read("25done").count("42:") == 1
