"""Runs a command from the manual, with its sizes and lengths cut to what a test has time for."""

import os
import sys

SHORT = {
    "--time-budget": "0.3",
    "--steps": "9",
    "--size": "16",
    "--snapshots": "24",
    "--trials": "2",
    "--ranks": "3",
    "--shape": "2,3,16,16",
}

words = sys.argv[1:]
words = [SHORT.get(before, word) for before, word in zip(["", *words], words)]
if words[1] in ("train", "tune") and not {"--time-budget", "--steps"} & set(words):
    words += ["--steps", "9"] if words[1] == "train" else []
if words[1] == "train" and "boxes/" in words:
    words += ["--no-report"]  # whose POD takes a minute on these large planes
if words[1] == "scale" and "--gather" not in words:
    words += ["--rounds", "1"] + ["--ranks", "1,2"] * ("--ranks" not in words)
if "--online" in words:
    words += ["--first-samples", "40"]  # more than one solver sends, so that it waits for the second
if words[1] == "rl":
    words += ["--iterations", "0", "--constants", "none"]
os.execv(words[0], words)
