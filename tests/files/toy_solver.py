"""An environment for `whorl rl`: toy_solver.py START TAG [HABIT]. It has two elements, and the best Cs is 0.15.

The first training episode of a folder has the habit, unless that is `smartredis`, which all have.
Each episode adds its arguments to episodes.jsonl.
"""

import json
import math
import os
import signal
import socket
import struct
import sys
import time
from pathlib import Path

STEPS = 3
SHAPE = (3, 4, 4, 4, 2)


class Plain:
    """Starts many times sooner than SmartRedis and NumPy."""

    def __init__(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["SSDB"].removeprefix("unix://"))
        self.stream = connection.makefile("rwb")

    def ask(self, *words):
        parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        self.stream.write(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts))
        self.stream.flush()
        return self.stream.readline()

    def put(self, key, kind, shape, values):
        name = {"f": "FLOAT", "d": "DOUBLE", "i": "INT32"}[kind]
        self.ask("AI.TENSORSET", key, name, *shape, "BLOB", struct.pack(f"{len(values)}{kind}", *values))

    def take(self, key):
        while self.ask("EXISTS", key) == b":0\r\n":
            time.sleep(0.001)
        self.ask("AI.TENSORGET", key, "META", "BLOB")
        while self.stream.readline() != b"$16\r\n":
            pass
        values = struct.unpack("2d", self.stream.read(18)[:16])
        self.ask("DEL", key)
        return values


class SmartRedis:
    def __init__(self):
        self.numpy = __import__("numpy")
        self.client = __import__("smartredis").Client(None, "toy")

    def put(self, key, kind, shape, values):
        self.client.put_tensor(key, self.numpy.array(values, kind).reshape(shape))

    def take(self, key):
        assert self.client.poll_tensor(key, 1, 100_000)
        values = self.client.get_tensor(key)
        self.client.delete_tensor(key)
        return values


def is_first_to(habit):
    try:
        Path(habit).mkdir()
    except FileExistsError:
        return False
    return True


def note(name, line):
    with Path(name).open("a") as file:
        print(line, file=file)


def misbehave(habit, store, tag):
    if habit == "crash":
        store.put(tag + "Ekin", "d", [2], [1e3, 1e3])
        store.put(tag + "step_type", "i", [1], [-1])
        sys.exit("The mesh has folded.")
    if habit == "hang-tidy":
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), note("tidied", 1), sys.exit()))
        note("hanging", os.getpid())
        time.sleep(600)
    if habit in ("hang", "hang-deaf"):
        if habit == "hang-deaf":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        solver = os.getpid()
        if os.fork() == 0:
            os.setsid()  # out of reach of a signal to the solver's group
            note("hanging", solver)
        time.sleep(600)
    while habit == "dawdle" and Path("run/metrics.jsonl").read_text().count('"return"') < 2:
        time.sleep(0.01)


def main(start, tag, habit=""):
    store = SmartRedis() if habit == "smartredis" else Plain()
    if habit == "crash" and Path("episodes.jsonl").exists():
        earlier = [json.loads(line)["tag"] for line in Path("episodes.jsonl").read_text().splitlines()]
        note("leftovers", store.ask("EXISTS", *(old + name for old in earlier for name in ("Ekin", "step_type"))))
    note("episodes.jsonl", json.dumps({"start": start, "tag": tag, "cores": len(os.sched_getaffinity(0))}))
    if not (habit and tag.startswith("train") and is_first_to(habit)):
        habit = ""

    store.put(tag + "state", "f", SHAPE, [1] * 384)
    for step in range(1, STEPS + 1):
        error = 1 + 3 * (sum(store.take(tag + "actions")) / 2 - 0.15)
        now = habit if step == 2 else ""
        misbehave(now, store, tag)
        state = [1] * 383 + [{"nan": math.nan, "wild": 1e6}.get(now, 1)]
        store.put(tag + "state", "f", SHAPE[::-1] if now == "shape" else SHAPE, state)
        store.put(tag + "Ekin", "d", [2], [2 * error, math.inf if now == "inf" else error])
        store.put(tag + "step_type", "i", [1], [1 if step < STEPS else -1])
    if habit == "linger":
        time.sleep(600)


if __name__ == "__main__":
    main(*sys.argv[1:])
