"""Checks that the GPU code in libwhorl is what its source intends, for each architecture that it was built for.

Spills are caught earlier: in a build with tests, ptxas treats them as errors.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Rule(NamedTuple):
    what: str
    kernels: str  # on mangled names
    instructions: str
    wanted: bool = True
    since: int = 0  # the first architecture to which it applies


PACKED = r"Access(INS_8Bfloat16ELi8E|IfLi4E)"
TENSOR_CORE = r"tensor_core.*(conv|wgrad)_kernel"
RULES = (
    Rule("packed kernels load 16 bytes", rf"^(?!.*(FillKernel|AssembleKernel)).*{PACKED}", r"LDG\S*\.128"),
    Rule(
        "packed kernels store 16 bytes",
        rf"^(?!.*(9SumKernel|4norm.*MomentsKernel|4loss.*ForwardKernelINS._7Forward)).*{PACKED}",
        r"STG\S*\.128",
    ),
    Rule("convolutions use tensor cores", TENSOR_CORE, r"HMMA\.16816\.F32\.BF16", since=80),
    Rule("they feed them with ldmatrix", TENSOR_CORE, r"LDSM\.16\.MT?88\.4", since=80),
    Rule("they stage 16 bytes asynchronously", TENSOR_CORE, r"LDGSTS\S*\.128", since=80),
    Rule("no kernel uses atomics", "", r"\b(ATOM[SG]?|REDG?)\.", wanted=False),
    Rule("no kernel uses local memory", "", r"\b(STL|LDL)\b", wanted=False),
)


def kernels_in(listing: str) -> Iterator[tuple[str, str, str]]:
    """Architecture, name and instructions."""
    for section in re.split(r"\n\s*code for ", listing)[1:]:
        architecture, *functions = re.split(r"\n\s*Function : ", section)
        for function in functions:
            name, _, code = function.partition("\n")
            yield architecture.split()[0], name, code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    library = parser.parse_args().library
    kernels = list(kernels_in(subprocess.check_output(["cuobjdump", "-sass", library], text=True)))

    failed = not kernels
    for architecture in sorted({kernel[0] for kernel in kernels}):
        for rule in RULES:
            if int(re.sub(r"\D", "", architecture)) < rule.since:
                continue
            chosen = [
                (name, code) for arch, name, code in kernels if arch == architecture and re.search(rule.kernels, name)
            ]
            breaches = [name for name, code in chosen if bool(re.search(rule.instructions, code)) != rule.wanted]
            print(f"{architecture}: {rule.what}: {len(chosen) - len(breaches)} of {len(chosen)}", *breaches, sep="\n  ")
            failed |= bool(breaches) or not chosen
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
