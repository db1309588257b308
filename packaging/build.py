#!/usr/bin/env python3
"""Builds Belay's packages for this platform into target/packages: a wheel, an archive, and two npm packages.

It needs Rust, a C compiler, npm and Python 3.11. It installs maturin, and on Linux the zig linker, into
target/packaging. All the packages hold the same executables.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "target/packages"
TOOLS = ROOT / "target/packaging"
PROGRAMS = ["belay", "belay-hook"]
COMPLETIONS = {"bash": "belay.bash", "fish": "belay.fish", "zsh": "_belay"}
# Rust's name for each platform, and npm's.
TARGETS = {
    ("darwin", "arm64"): ("aarch64-apple-darwin", "darwin-arm64"),
    ("darwin", "x86_64"): ("x86_64-apple-darwin", "darwin-x64"),
    ("linux", "aarch64"): ("aarch64-unknown-linux-gnu", "linux-arm64"),
    ("linux", "x86_64"): ("x86_64-unknown-linux-gnu", "linux-x64"),
}

MANIFEST: dict[str, Any] = tomllib.loads((ROOT / "Cargo.toml").read_text())
NAME: str = MANIFEST["package"]["name"]
VERSION: str = MANIFEST["workspace"]["package"]["version"]


def build_wheel() -> Path:
    is_linux = sys.platform == "linux"
    venv.create(TOOLS, with_pip=True, symlinks=True)
    tools = ["maturin~=1.17"] + (["ziglang~=0.17.0"] if is_linux else [])
    subprocess.run([TOOLS / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *tools], check=True)
    # Zig links against glibc 2.17, whichever this system has.
    options = ["--zig", "--compatibility", "manylinux2014"] if is_linux else []
    path = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"
    command = [str(TOOLS / "bin/maturin"), "build", "--compression-level", "9", "--out", str(OUT), *options]
    subprocess.run(command, check=True, cwd=ROOT, env={**os.environ, "PATH": path})
    return next(OUT.glob("*.whl"))


def extract_programs(wheel: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive:
        for program in PROGRAMS:
            member = next(name for name in archive.namelist() if name.endswith(f"/scripts/{program}"))
            (folder / program).write_bytes(archive.read(member))
            (folder / program).chmod(0o755)


def build_archive(wheel: Path, target: str, staging: Path) -> None:
    """Its name and layout are those of `[package.metadata.binstall]`."""
    folder = staging / f"{NAME}-{target}-v{VERSION}"
    extract_programs(wheel, folder)
    shutil.copytree(ROOT / "docs/man", folder / "man")
    for name in ["CHANGELOG.md", "LICENSE", "README.md"]:
        shutil.copy(ROOT / name, folder)
    (folder / "completions").mkdir()
    for shell, name in COMPLETIONS.items():
        script = subprocess.check_output([folder / "belay", "completions", shell], env={"HOME": str(staging)})
        (folder / "completions" / name).write_bytes(script)
    with tarfile.open(OUT / f"{folder.name}.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name, filter=without_owner)


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def pack_for_npm(folder: Path, fields: dict[str, Any]) -> None:
    common = {"version": VERSION, "description": MANIFEST["package"]["description"], "license": "MIT"}
    (folder / "package.json").write_text(json.dumps({"name": folder.name, **common, **fields}, indent=2))
    shutil.copy(ROOT / "LICENSE", folder)
    subprocess.run(["npm", "pack", "--loglevel=error", "--pack-destination", OUT], check=True, cwd=folder)


def build_npm_packages(wheel: Path, npm_platform: str, staging: Path) -> None:
    system, processor = npm_platform.split("-")
    native = staging / f"{NAME}-{npm_platform}"
    extract_programs(wheel, native / "bin")
    libc = {"libc": ["glibc"]} if system == "linux" else {}
    pack_for_npm(native, {"os": [system], "cpu": [processor], "preferUnplugged": True, **libc})

    main = staging / NAME
    main.mkdir()
    for file in ["packaging/npm/launcher.js", "README.md"]:
        shutil.copy(ROOT / file, main)
    optional = {f"{NAME}-{name}": VERSION for _, name in TARGETS.values()}
    pack_for_npm(main, {"bin": {"belay": "launcher.js"}, "engines": {"node": ">=18"}, "optionalDependencies": optional})


def main() -> None:
    names = TARGETS.get((sys.platform, platform.machine()))
    if names is None:
        sys.exit(f"Belay has no packages for {sys.platform} on {platform.machine()}. Try `cargo install --path .`.")
    shutil.rmtree(OUT, ignore_errors=True)
    wheel = build_wheel()
    with tempfile.TemporaryDirectory() as staging:
        build_archive(wheel, names[0], Path(staging))
        build_npm_packages(wheel, names[1], Path(staging))
    for package in sorted(OUT.iterdir()):
        print(f"{package.stat().st_size / 1e6:5.1f} MB  {package.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
