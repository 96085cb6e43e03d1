"""Builds a library with cargo, and puts it in a wheel that suits any Python 3 on this platform.

In pyproject.toml, `library` is its place in the package, less the suffix, and `cargo` holds further arguments.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")


def output(*command: str, folder: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def platform_tag(target: str) -> str:
    """From Rust's target, because a universal or emulated Python may claim a platform that the library lacks."""
    processor = target.split("-")[0]
    if "windows" in target:
        return {"x86_64": "win_amd64", "aarch64": "win_arm64"}.get(processor, "win32")
    if "darwin" in target:
        return "macosx_11_0_" + ("arm64" if processor == "aarch64" else processor)
    system = os.uname()
    return f"{system.sysname.lower()}_{system.machine}"


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]  # Their number varies with hatchling's version.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise SystemExit("Building sqlite-tidy from source needs Rust: install it from https://rustup.rs")
        build = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
        library = Path(self.config["library"])
        messages = map(json.loads, output(*build, *self.config["cargo"], folder=self.root).splitlines())
        files = [Path(name) for message in messages for name in message.get("filenames", [])]
        built = next(file for file in files if file.stem.endswith(library.name) and file.suffix in LIBRARY_SUFFIXES)

        packaged = library.with_suffix(built.suffix)
        # Writing over a library would crash a process that has it loaded.
        (self.root / packaged).unlink(missing_ok=True)
        shutil.copy(built, self.root / packaged)
        build_data["artifacts"].append(packaged.as_posix())
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform_tag(
            output("rustc", "--print", "host-tuple", folder=self.root).strip()
        )
