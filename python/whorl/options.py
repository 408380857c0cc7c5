"""The keywords of each command, for type checkers and editors.

`python scripts/python_options.py > python/whorl/options.py` writes this file from the library's tables.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from types import EllipsisType
from typing import Any, TypedDict

Word = str | float | PathLike[str]
Words = Word | Sequence[Word] | Mapping[str, float]
Slice = str | int | slice | tuple[slice | int | EllipsisType, ...]


class Read(TypedDict, total=False):
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None


class Inspect(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    threads: int | None
    stats_samples: int | None
    quiet: bool


class Convert(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    threads: int | None
    out: str | PathLike[str] | None
    overwrite: bool | None
    quiet: bool


class Train(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    normalize: str | None
    stats_samples: int | None
    validation: float | None
    validation_by: str | None
    val_data: Any | None
    periodic: str | None
    symmetric: str | None
    online: bool | None
    keys: str | None
    reservoir: float | None
    first_samples: int | None
    reuse: float | None
    back_pressure: bool | None
    patience: float | None
    listen: str | None
    max_tensor: float | None
    max_memory: float | None
    max_connections: int | None
    task: str | None
    history: int | None
    stride: int | None
    unroll: int | None
    unroll_from: float | None
    backprop: int | None
    input_noise: float | None
    latent_of: str | PathLike[str] | None
    filter_sigma: float | None
    targets: Words | None
    parameters: Words | None
    inputs: Words | None
    divergence_free: bool | None
    nudge_spectrum: float | None
    model: str | None
    width: int | None
    depth: int | None
    layers: Words | None
    ratio: float | None
    latent_size: int | None
    target_vrmse: float | None
    network_only: bool | None
    init: str | PathLike[str] | None
    norm_stats: str | None
    modes: float | None
    patch: float | None
    steps: int | None
    epochs: int | None
    time_budget: float | None
    batch: int | None
    batch_per_rank: int | None
    crop: Words | None
    crops_per_sample: int | None
    no_shuffle: bool | None
    augment: Words | None
    seed: int | None
    optimizer: str | None
    lr: float | None
    base_batch: int | None
    momentum: float | None
    weight_decay: float | None
    clip: float | None
    schedule: str | None
    warmup: int | None
    loss: str | None
    gradient_weight: float | None
    divergence_weight: float | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    keep_on_gpu: float | None
    reduce: str | None
    wire: str | None
    micro_batch: int | None
    split_domain: int | None
    recompute: bool | None
    shard_optimizer: bool | None
    out: str | PathLike[str] | None
    checkpoint_every: int | None
    log_every: int | None
    max_time: float | None
    pause_at: float | None
    profile: bool | None
    no_report: bool | None
    overwrite: bool | None
    quiet: bool


class Evaluate(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    periodic: str | None
    time_step: float | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    rollout: int | None
    picture: str | PathLike[str] | None
    overwrite: bool | None
    quiet: bool


class Report(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    periodic: str | None
    time_step: float | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    out: str | PathLike[str] | None
    figures: str | PathLike[str] | None
    overwrite: bool | None
    quiet: bool


class Encode(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    periodic: str | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    max_error: Words | None
    max_relative_error: Words | None
    target_vrmse: float | None
    out: str | PathLike[str] | None
    tile: Words | None
    embed_model: bool | None
    no_embed_model: bool | None
    overwrite: bool | None
    measure_errors: bool | None
    quiet: bool


class Decode(TypedDict, total=False):
    out: str | PathLike[str] | None
    samples: Slice | None
    tile: Words | None
    overwrite: bool | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    quiet: bool


class Predict(TypedDict, total=False):
    data: Any | None
    fields: Words | None
    axes: str | None
    slice: Slice | None
    files: str | None
    vector: Words | None
    coords: Words | None
    mask_invalid: bool | None
    raw_shape: Words | None
    raw_type: str | None
    raw_order: str | None
    raw_offset: int | None
    cache: int | None
    periodic: str | None
    time_step: float | None
    set: Words | None
    device: str | None
    precision: str | None
    threads: int | None
    variant: Words | None
    deadline: float | None
    rollout: int | None
    every: int | None
    out: str | PathLike[str] | None
    overwrite: bool | None
    quiet: bool
