"""The labs, their checks and what each is worth. A check's key is its name in the lab's grader.cpp."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    key: str
    points: int
    title: str
    needs: tuple[str, ...] = ()  # checks that must have passed


@dataclass(frozen=True)
class Training(Check):
    """`whorl train` with the student's rows, against the same without."""

    rows: tuple[tuple[str, str], ...] = ()  # kernel and variant
    precision: str = "fp32"


@dataclass(frozen=True)
class Speed(Check):
    """Only with a GPU. These targets are estimates: none has been tried on one."""

    target: float = 1  # the share of the roofline that earns all points


@dataclass(frozen=True)
class Lab:
    name: str
    title: str
    checks: tuple[Check, ...]
    has_kernels: bool = False
    forbidden: str = ""  # a pattern for the functions that would do the student's work

    @property
    def starter(self) -> str:
        return "starter.cu" if self.has_kernels else "starter.cpp"


LIBRARY_KERNELS = r"whorl::kernels::Table::(run|choose|candidates|all)\b|whorl::nn::|^cudnn|^cublas"

ALL = (
    Lab(
        "autograd",
        "Autograd",
        (
            Check("multiply", 5, "The rule for multiply"),
            Check("matmul", 10, "The rule for matmul"),
            Check("tanh", 10, "The rule for tanh"),
            Check("mean", 5, "The rule for mean"),
            Check("chain", 15, "A chain of ops"),
            Check("reuse", 15, "A variable that is used twice"),
            Check("order", 20, "Each node once, after all its uses"),
            Check("memory", 10, "Nothing is kept for longer than needed"),
            Check("train", 10, "Trains as Whorl's autograd does"),
        ),
        forbidden=r"whorl::(track|record|backward|Gradient)\b",
    ),
    Lab(
        "reduction",
        "A reduction and a fused norm",
        (
            Check("one-channel", 20, "Sums of one channel"),
            Check("channels", 20, "Sums of many channels"),
            Check("precision", 10, "Sums that keep the variance"),
            Check("coalesced", 15, "The sums read x once, coalesced and in parallel"),
            Check("norm", 15, "The norm and its activation"),
            Check("one-pass", 10, "The norm takes one coalesced pass"),
            Training(
                "train",
                10,
                "Both rows train a model",
                needs=("channels", "norm"),
                rows=(("norm.moments", "lab"), ("fused.prepare", "lab")),
            ),
            Speed("moments-speed", 10, "Speed of the sums", needs=("channels", "precision"), target=0.4),
            Speed("norm-speed", 10, "Speed of the norm", needs=("norm",), target=0.4),
        ),
        has_kernels=True,
        forbidden=LIBRARY_KERNELS,
    ),
    Lab(
        "convolution",
        "A convolution: naive, tiled, and on tensor cores",
        (
            Check("naive-planes", 15, "Naive: planes"),
            Check("naive-general", 10, "Naive: strides, volumes and adding to y"),
            Training(
                "naive-train",
                5,
                "Naive: trains a model",
                needs=("naive-planes", "naive-general"),
                rows=(("conv.forward", "lab_naive"),),
            ),
            Check("tiled-whole", 15, "Tiled: whole tiles"),
            Check("tiled-ragged", 10, "Tiled: sizes that do not divide"),
            Check("tiled-reuse", 10, "Tiled: each load feeds many products"),
            Training(
                "tiled-train",
                5,
                "Tiled: trains a model",
                needs=("tiled-whole", "tiled-ragged"),
                rows=(("conv.forward", "lab_tiled"),),
            ),
            Check("mma-whole", 15, "Tensor cores: whole matrices"),
            Check("mma-ragged", 10, "Tensor cores: sizes that do not divide"),
            Training(
                "mma-train",
                5,
                "Tensor cores: trains a model in bfloat16",
                needs=("mma-whole", "mma-ragged"),
                rows=(("conv.forward", "lab_mma"),),
                precision="bf16",
            ),
            Speed("tiled-speed", 10, "Tiled: speed", needs=("tiled-whole", "tiled-ragged"), target=0.25),
            Speed("mma-speed", 10, "Tensor cores: speed", needs=("mma-whole", "mma-ragged"), target=0.1),
        ),
        has_kernels=True,
        forbidden=LIBRARY_KERNELS,
    ),
    Lab(
        "ring",
        "Ring all-reduce",
        (
            Check("shift", 15, "Passing values on, without a deadlock"),
            Check("reduce-scatter", 20, "Reduce-scatter"),
            Check("all-gather", 20, "All-gather"),
            Check("uneven", 15, "Lengths that do not divide"),
            Check("bandwidth", 10, "A rank sends less than twice its data"),
            Check("concurrency", 10, "The links work at the same time"),
            Check("train", 10, "Three ranks train as one does"),
        ),
        forbidden=r"whorl::dist::|^P?MPI_",
    ),
    Lab(
        "roofline",
        "Profiling and the roofline",
        (
            Check("forward-cost", 15, "Bytes and flops of a convolution"),
            Check("gradient-cost", 10, "Bytes and flops of its weights' gradient"),
            Check("floor", 15, "The shortest possible time"),
            Check("self-time", 15, "Time of nested intervals"),
            Check("tracks", 15, "Intervals that touch, and other tracks"),
            Check("prospects", 20, "What is worth making faster"),
            Check("real-step", 10, "The same for a real training step", needs=("prospects",)),
        ),
    ),
    Lab(
        "loading",
        "Data loading and a scaling study",
        (
            Check("coverage", 15, "Each sample once, divided evenly"),
            Check("shuffle", 10, "A shuffle that repeats, on any number of ranks"),
            Check("weights", 10, "Each sample counts alike"),
            Check("overlap", 20, "Loading overlaps with the step"),
            Check("bounded", 10, "Only a few batches are held"),
            Check("errors", 15, "Errors reach the caller"),
            Check("efficiency", 10, "Strong and weak efficiency"),
            Check("models", 10, "Amdahl's law, and a ring's cost"),
        ),
    ),
)

LABS = {lab.name: lab for lab in ALL}
