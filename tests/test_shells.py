"""The man page under man, and completion in real shells."""

import os
import re
from pathlib import Path

import clients
import pytest
from harness import execute
from terminal import Terminal


@pytest.fixture(scope="module")
def flags(nv):
    """Each command's long flags, as its help lists them."""
    commands = re.findall(r"^  (\w+)  ", nv("--help").stdout, re.MULTILINE)
    assert {"run", "report", "doctor"} < set(commands)
    flag = re.compile(r"^  (?:-\w,|   ) (--[\w-]+)", re.MULTILINE)
    return {command: flag.findall(nv(command, "--help").stdout) for command in commands}


def offered(nv, *words):
    return [line.split("\t")[0] for line in nv("--complete", *words).stdout.splitlines()[2:]]


def report_names(nv):
    return [line.split()[0] for line in nv("report", "-r", "list").stdout.splitlines()]


def test_the_man_page(nv, flags):
    env = {"MANPATH": nv.prefix / "share/man", "MANWIDTH": 80, "LC_ALL": "C.UTF-8"}
    result = execute([clients.program("man"), "--warnings=w", "nvtxlite"], env)
    assert result.stderr == "" and max(map(len, result.stdout.splitlines())) <= 80
    _, *parts = re.split(r"^(?:   )?(\w[\w ]*)$", result.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for command, names in flags.items():
        found = re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", sections[command], re.MULTILINE)
        assert [*found, "--help"] == names
    assert re.findall(r"^ {7}(\w+)", sections["REPORTS"], re.MULTILINE) == report_names(nv)
    assert "[NVTXLITE_OUTPUT]" in sections["run"]


def test_every_name_is_offered(nv, flags):
    assert offered(nv, "") == list(flags)
    for command, names in flags.items():
        assert offered(nv, command, "--") == names
    assert offered(nv, "report", "-r", "") == [*report_names(nv), "none", "list"]
    assert offered(nv, "run", "--keep", "") == offered(nv, "doctor", "") == []
    assert not list(Path().iterdir())


# What is typed, and what a Tab adds.
LINES = [
    ("expo", "rt"),
    ("--vers", "ion"),
    ("report --form", "at"),
    ("report -f mark", "down"),
    ("report --format=mark", "down"),
    ("report -fmark", "down"),
    ("report -r summary,nvtx_kern", "_sum"),
    ("report --report=summary,nvtx_kern", "_sum"),
    ("report a.nvtl --fold my", "\\ trace.nvtl"),
    ("diff a.nvtl my\\ t", "race.nvtl"),
    ("export -f perf", "etto"),
    ("view --baseline=my", "\\ trace.nvtl"),
    ("run --arena-dir s", "hared/"),
    ("cut --instance sl", "owest"),
    ("ctl 1 sn", "apshot"),
    ("-t nvtx,os", "rt"),
    ("-e ipc,top", "down"),
    ("simulat", "e-it"),
    ("run -o out --trace=nvtx simulat", "e-it"),
    ("run -- simulate-it my", "\\ trace.nvtl"),
    ("--trace=nvtx -o x nvtxlite report -f js", "on"),
]

# In each, Ctrl-T prints the line between << and >>, and clears it.
SETUP = {
    "bash": r"""
        PS1='prompt '
        source /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<%s>\n" "<$READLINE_LINE>"; READLINE_LINE='
    """,
    "zsh": r"""
        PS1='prompt '
        fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
        autoload compinit && compinit -uD
        show() { printf '<%s>\n' "<$BUFFER>"; BUFFER= }
        zle -N show && bindkey -e '^T' show
    """,
    "fish": r"""
        function fish_prompt; echo 'prompt '; end
        set -g fish_autosuggestion_enabled 0
        bind \ct 'printf "<%s>\n" "<"(commandline)">"; commandline ""'
    """,
}


@pytest.mark.parametrize("shell", SETUP)
def test_a_shell(nv, shell, tmp_path):
    """The shell finds the installed script by itself."""
    Path("my trace.nvtl").touch()
    Path("solo").touch()
    Path("shared").mkdir()
    home = tmp_path / ".home"
    # With this folder there, fish does not read every man page in the background.
    (home / "fish/generated_completions").mkdir(parents=True)
    (home / "simulate-it").touch(0o755)
    (home / ".zshrc").write_text(SETUP[shell])
    env = dict.fromkeys(["HOME", "ZDOTDIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(home))
    env |= {"XDG_DATA_DIRS": str(nv.prefix / "share"), "TERM": "vt100"}
    env |= {"PATH": f"{nv.prefix}/bin:{home}:/usr/bin:/bin"}
    options = {"bash": ["--rcfile", home / ".zshrc"], "zsh": ["-d"], "fish": ["-C", SETUP[shell]]}
    command = [clients.program(shell), *options[shell], "-i"]
    with Terminal(command, env, on=["stdin", "stdout", "stderr"], columns=200) as terminal:
        terminal.read(until="prompt ")
        found = []
        for typed, _ in LINES:
            terminal.received = b""
            os.write(terminal.fd, f"nvtxlite {typed}\t\x14".encode())
            found.append(re.search("<<nvtxlite (.*?) ?>>", terminal.read(until="<<.*>>"))[1])
    assert found == [typed + added for typed, added in LINES]
