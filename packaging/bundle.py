"""Makes an installed tree need nothing but glibc. The last install step of scripts/package's build.

    bundle.py ENVIRONMENT PREFIX LIBDIR [SITE-PACKAGES]

Each shared library that the tree needs is copied from the conda environment. The loader matches
libraries by soname, and looks for symbols in the program first, even under RTLD_LOCAL. So a copy
gets a soname of its own and a prefix on its symbols, and it and the program's copy never meet.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

SONAME_SUFFIX = ".nvtxlite"
SYMBOL_PREFIX = "nvl_"
NOT_BUNDLED = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|util|nvtxlite|nvtxlite-trace)\.so.*")
# libsde is the process's registry of software-defined events, so the program's copy must win.
KEEPS_ITS_SYMBOLS = re.compile(r"libsde\.so.*")
# The conda packages whose archives are linked. zstd is among the shared libraries too.
LINKED_STATICALLY = ("cuda-cudart-static_linux-",)

environment = Path(sys.argv[1])


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def binutil(name: str) -> Path:
    return next(environment.glob(f"bin/*-conda-linux-gnu-{name}"))


def patchelf(*arguments: str | Path) -> str:
    return run(environment / "bin/patchelf", *arguments)


def is_linked(path: Path) -> bool:
    """Whether it is an executable or a shared library. Stripping would ruin an object."""
    if path.is_symlink() or not path.is_file() or path.suffix == ".o":
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed(file: Path) -> list[str]:
    names = patchelf("--print-needed", file).split()
    return [name for name in names if not NOT_BUNDLED.fullmatch(name)]


@functools.cache
def closure(soname: str) -> frozenset[str]:
    """A library of the environment, and all that it needs."""
    return frozenset({soname}).union(*map(closure, needed(environment / "lib" / soname)))


def symbols(file: Path, *options: str) -> list[str]:
    """The names that nm lists, with their versions, and without the names of versions."""
    rows = [line.split() for line in run(binutil("nm"), "-P", *options, file).splitlines()]
    return [row[0] for row in rows if len(row) > 1 and row[1] != "A" and row[0][-1] != ":"]


@functools.cache
def exports(soname: str) -> frozenset[str]:
    if KEEPS_ITS_SYMBOLS.fullmatch(soname):
        return frozenset()
    names = symbols(environment / "lib" / soname, "--dynamic", "--defined-only")
    return frozenset(name.partition("@")[0] for name in names)


def rename(tool: list[str | Path], names: Iterable[str], file: Path) -> None:
    """patchelf and objcopy both take a file of old and new names."""
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{name} {SYMBOL_PREFIX}{name}\n" for name in sorted(names))
        table.flush()
        run(*tool, table.name, file)


def scrub(file: Path) -> None:
    """Removes the environment's path, which conda's compiler adds as a run path, and which conda
    writes into some libraries as the place of their configuration and plugins."""
    run(binutil("strip"), file)
    patchelf("--remove-rpath", file)
    prefix = os.fsencode(environment)
    nowhere = b"/dev/null".ljust(len(prefix), b"/")
    file.write_bytes(file.read_bytes().replace(prefix, nowhere))


def link_privately(file: Path, sonames: Iterable[str], folder: Path) -> None:
    """Points a file at the copies of these libraries in `folder`."""
    imports = symbols(file, "--dynamic", "--undefined-only")
    from_glibc = {name.partition("@")[0] for name in imports if "@GLIBC_" in name}
    if names := set[str]().union(*map(exports, sonames)) - from_glibc:
        rename([environment / "bin/patchelf", "--rename-dynamic-symbols"], names, file)
    for soname in needed(file):
        patchelf("--replace-needed", soname, soname + SONAME_SUFFIX, file)
    patchelf("--set-rpath", f"$ORIGIN/{os.path.relpath(folder, file.parent)}", file)


def bundle_libraries(tree: Path, folder: Path) -> set[str]:
    """Returns the sonames of what it copied to `folder`."""
    bundled: set[str] = set()
    for file in filter(is_linked, tree.rglob("*")):
        scrub(file)
        if sonames := set[str]().union(*map(closure, needed(file))):
            link_privately(file, sonames, folder)
            bundled |= sonames
    folder.mkdir()
    for soname in bundled:
        copy = folder / (soname + SONAME_SUFFIX)
        shutil.copyfile(environment / "lib" / soname, copy)
        scrub(copy)
        link_privately(copy, closure(soname), folder)
        patchelf("--set-soname", copy.name, copy)
    return bundled


def add_zstd(archive: Path) -> None:
    """Under other names, since the program that links the archive may link a zstd too."""
    zstd = environment / "lib/libzstd.a"
    with tempfile.TemporaryDirectory() as folder:
        run(binutil("ar"), "x", "--output", folder, zstd)
        run(binutil("ar"), "qD", archive, *sorted(Path(folder).iterdir()))
    names = set(symbols(zstd, "--extern-only", "--defined-only"))
    rename([binutil("objcopy"), "--strip-debug", "--redefine-syms"], names, archive)
    run(binutil("ranlib"), "-D", archive)


def describe(package: dict[str, Any], licences: Path) -> str:
    """Copies a conda package's licence files, and returns its entry for the list of them."""
    name = package["name"]
    info = Path(package["extracted_package_dir"], "info")
    if not info.exists():
        sys.exit(f"conda's cache has lost the licence of {name}: delete {environment} and retry")
    texts = [path for path in info.glob("licenses/**/*") if path.is_file()]
    # GCC's libraries install theirs.
    texts += [environment / file for file in package["files"] if file.startswith("share/licenses/")]
    for text in texts:
        (licences / name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(text, licences / name / text.name)
    if not texts and package["license"] != "blessing":  # SQLite is in the public domain
        sys.exit(f"the conda package {name} has no licence file, so it cannot be bundled")
    recipe = next(info.glob("recipe/rendered_recipe.yaml"), info / "recipe/meta.yaml").read_text()
    source = re.search(r"\b(?:https?|ftp)://\S+\.(?:tar\.\w+|tgz|zip)\b", recipe)
    if not source and "GPL" in package["license"]:
        sys.exit(f"the recipe of the conda package {name} does not say where its source is")
    entry = f"{name} {package['version']}, build {package['build']}\n    {package['license']}\n"
    return entry + (f"    {source[0]}\n" if source else "")


def add_licences(sonames: set[str], doc: Path) -> None:
    files = {f"lib/{soname}" for soname in sonames}
    packages = [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]
    entries = [
        describe(package, doc / "licenses")
        for package in packages
        if files & set(package["files"]) or package["name"].startswith(LINKED_STATICALLY)
    ]
    with (doc / "copyright").open("a") as notices:
        notices.write("\n" + Path(__file__).with_name("bundled.txt").read_text() + "\n")
        notices.writelines(sorted(entries))


def main() -> None:
    prefix = Path(sys.argv[2])
    libdir = prefix / sys.argv[3]
    sonames = bundle_libraries(prefix, libdir / "nvtxlite/bundled")
    # pip decides how far site-packages is from the prefix, so the modules have copies of their own.
    for packages in map(Path, sys.argv[4:]):
        sonames |= bundle_libraries(packages, packages / "nvtxlite.libs")
    add_zstd(libdir / "libnvtxlite.a")
    add_licences(sonames, prefix / "share/doc/nvtxlite")


if __name__ == "__main__":
    main()
