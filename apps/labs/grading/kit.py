"""The built Whorl that a submission is compiled against: a build tree, or its like in the students' copy."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Kit:
    root: Path

    @property
    def libraries(self) -> Path:
        return self.root / ("lib64" if (self.root / "lib64").exists() else "lib")

    @property
    def headers(self) -> Path:
        return self.root / "include"

    @property
    def lab_headers(self) -> Path:
        return self.headers / "whorl/apps/labs"

    @property
    def is_emulated(self) -> bool:
        return (self.libraries / "libwhorl_emulator.so").exists()

    @property
    def finds_cudnn(self) -> bool:
        command = [self.program("whorl"), "doctor", "--no-trial"]
        done = subprocess.run(command, env=self.environment(), capture_output=True, check=False)
        return done.returncode == 0 and b"no cuDNN" not in done.stdout

    def program(self, name: str) -> str:
        return str(self.root / "bin" / name)

    def environment(self, preloaded: Path | None = None) -> dict[str, str]:
        """For its programs. A preloaded submission's rows enter Whorl's tables before `main` starts."""
        variables = dict(os.environ)
        folders = [self.libraries, self.libraries / "whorl"]
        if not self.is_emulated and (nvcc := shutil.which("nvcc")):
            folders.append(Path(nvcc).resolve().parents[1] / "lib64")
        if preloaded:
            # LD_PRELOAD splits at spaces, so it gets only the name.
            folders.append(preloaded.parent)
            variables["LD_PRELOAD"] = preloaded.name
        for name, first in (("LD_LIBRARY_PATH", folders), ("PATH", [self.root / "bin"])):
            variables[name] = ":".join([*map(str, first), *filter(None, [variables.get(name)])])
        variables["WHORL_EMULATOR_CUDNN_LIBRARY"] = ""  # so that grades do not depend on whether there is one
        return variables
