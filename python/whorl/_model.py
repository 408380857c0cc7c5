"""A trained model, on arrays in memory."""

from __future__ import annotations

import operator
import signal
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whorl import _commands
from whorl._arrays import is_on_gpu, like, readable, shape_of
from whorl._commands import PathLike, Report, run_command, with_keywords_of
from whorl._keywords import word_for
from whorl._library import InputError, core

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from whorl import options as keywords
    from whorl_torch.trained import WhorlModel

Parameters = Mapping[str, float] | None


class Model:
    """A run's model. Fields are in physical units, and have the shape (N, C, space...).

    An array may come from NumPy or through DLPack, in any order and float type. One on a GPU stays there, and so does
    its result. Other results are NumPy's arrays.

    Attributes:
        path: The run's folder, or the model's file.
        task: "autoencode", "next-step", "defilter" or "regress".
        axes: The letters of the space axes, such as "yx".
        channels, targets, parameters, inputs: The names of each, in their order.
        device: "cpu", or such as "cuda:0".
    """

    def __init__(self, path: PathLike, device: str = "auto", precision: str = "auto", threads: int | None = None):
        self.path = Path(word_for("run", path)).expanduser().absolute()
        self._settings = (device, precision, threads)
        self._model = core.Model(str(self.path), device, precision, threads or 0)
        self.task, self.axes, self.device = map(self._model.describe, ["task", "axes", "device"])
        self.channels, self.targets, self.parameters, self.inputs = (
            [name for name in self._model.describe(key).split(",") if name]
            for key in ["channels", "targets", "parameters", "inputs"]
        )

    def __repr__(self) -> str:
        return f"<whorl.Model {self.path}: {self.task}, {', '.join(self.channels)} along {self.axes}>"

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path, *self._settings)

    def _repr_html_(self) -> str | None:
        page = self.path / "report.html"
        return Report(page)._repr_html_() if page.is_file() else None

    def encode(self, fields: Any, *, parameters: Parameters = None, periodic: str | None = None) -> Any:
        """Returns an autoencoder's latents, as (N, C, space...) in float32.

        `periodic` names the axes along which the fields repeat, or is "none". By default their values decide.
        """
        self._require_task("encode", is_autoencoder=True)
        given, axes = self._checked("fields", fields, ["nc"])
        with core.lock:
            self._prepare(given, axes, parameters, periodic)
            shape = self._model.output_shape(axes, shape_of(given), axes)
            return self._apply(self._model.encode, given, axes, shape, axes, is_double=False)

    def decode(self, latent: Any, size: Sequence[int], *, parameters: Parameters = None) -> Any:
        """Returns the fields of this size in space that latents stand for. A small latent may be given as (N, K)."""
        self._require_task("decode", is_autoencoder=True)
        given = readable(latent)
        if len(shape_of(given)) == 2:
            given = given.reshape(*shape_of(given), *[1] * len(self.axes))
        given, axes = self._checked("latent", given, ["nc"])
        shape = [shape_of(given)[0], len(self.channels), *map(operator.index, size)]
        if len(shape) != len(axes):
            raise InputError(f"`size` needs a length for each of the axes {self.axes}, not {tuple(size)}.")
        with core.lock:
            self._set_parameters(parameters)
            self._model.output_shape(axes, shape, axes)  # refuses a size that the model cannot give
            return self._apply(self._model.decode, given, axes, shape, axes, self._model.needs_float64())

    def predict(
        self,
        fields: Any,
        steps: int = 1,
        *,
        parameters: Parameters = None,
        inputs: Any = None,
        periodic: str | None = None,
    ) -> Any:
        """Applies a surrogate.

        A next-step model takes the frames of its history, earliest first, as (T, C, space...), and returns the next
        `steps` frames. For several rollouts at once, give (N, T, C, space...). A regression returns (N, targets).
        `inputs` is (C, space...), or has one more axis, with an entry for each step or each sample.
        """
        self._require_task("predict", is_autoencoder=False)
        is_stepping = self.task == "next-step"
        if operator.index(steps) < 1 or (steps > 1 and not is_stepping):
            raise InputError(f"`steps` must be {'1 or more' if is_stepping else '1 for this task'}, not {steps}.")
        given, axes = self._checked("fields", fields, ["tc", "ntc"] if is_stepping else ["nc"])
        if is_single := axes[0] == "t":
            given, axes = given[None], "n" + axes
        result_axes = "nc" if self.task == "regress" else axes
        with core.lock:
            self._prepare(given, axes, parameters, periodic)
            if self.inputs and inputs is None:
                raise InputError(f"The model needs `inputs`, with the channels {', '.join(self.inputs)}.")
            if inputs is not None:
                self._model.set_inputs(*self._checked("inputs", inputs, ["c", "tc" if is_stepping else "nc"]))
            shape = self._model.output_shape(axes, shape_of(given), result_axes)
            if is_stepping:
                shape[1] = steps
            result = self._apply(self._model.predict, given, axes, shape, result_axes, self._model.needs_float64())
        return result[0] if is_single else result

    @with_keywords_of("evaluate")
    def evaluate(self, **options: Unpack[keywords.Evaluate]) -> dict[str, Any]:
        """Returns the errors on some data, as `whorl eval --json` does."""
        return _commands.evaluate(self.path, **self._on_own_machine(options))

    @with_keywords_of("report")
    def report(self, **options: Unpack[keywords.Report]) -> Report:
        """Writes the run's report anew, and returns it for a notebook to show."""
        return _commands.report(self.path, **self._on_own_machine(options))

    def to_torch(self) -> WhorlModel:
        """Returns the model as a PyTorch module, with its normalisation. It needs the packages of whorl[torch]."""
        from whorl_torch.trained import WhorlModel  # PyTorch is optional, and slow to import

        return WhorlModel(self.path / "model.safetensors" if self.path.is_dir() else self.path)

    def _on_own_machine(self, options: Mapping[str, Any]) -> Any:
        device, precision, threads = self._settings
        own = {"device": device.partition(":")[0], "precision": None if precision == "auto" else precision}
        return {**own, "threads": threads, **options}

    def _require_task(self, method: str, is_autoencoder: bool) -> None:
        if (self.task == "autoencode") != is_autoencoder:
            others = "predict" if is_autoencoder else "encode and decode"
            raise InputError(f"This model's task is {self.task}, so it cannot {method}. See {others}.")

    def _checked(self, name: str, array: Any, first_axes: list[str]) -> tuple[Any, str]:
        """Returns the array, and its axes: the space axes, after those of `first_axes` that give its rank."""
        given = readable(array)
        for first in first_axes:
            if len(shape_of(given)) == len(first + self.axes):
                return given, first + self.axes
        forms = " or ".join(f"({', '.join([*first.upper(), *self.axes])})" for first in first_axes)
        raise InputError(f"`{name}` has the shape {shape_of(given)}, but the model takes {forms}.")

    def _set_parameters(self, parameters: Parameters) -> None:
        if missing := [name for name in self.parameters if name not in (parameters or {})]:
            raise InputError(f"The model needs the parameter {missing[0]}, as in parameters={{{missing[0]!r}: ...}}.")
        for name, value in (parameters or {}).items():
            if np.ndim(value) != 0 or isinstance(value, str):
                raise InputError(f"The parameter {name} must be one number, which serves all samples.")
            if warning := self._model.set_parameter(name, float(value)):
                warnings.warn(warning, stacklevel=4)

    def _prepare(self, given: Any, axes: str, parameters: Parameters, periodic: str | None) -> None:
        self._set_parameters(parameters)
        if periodic is None:
            self._model.find_periodic(given, axes)
        else:
            self._model.set_periodic(periodic)

    def _apply(
        self, method: Callable[..., None], given: Any, axes: str, shape: list[int], result_axes: str, is_double: bool
    ) -> Any:
        is_there = is_on_gpu(given)
        result = self._model.empty(shape, is_double) if is_there else np.empty(shape, "f8" if is_double else "f4")
        method(given, axes, result, result_axes)
        return like(given, result)


def load(run: PathLike, *, device: str = "auto", precision: str = "auto", threads: int | None = None) -> Model:
    """Loads the model of a run, from its folder or from a model's file.

    `device` is "auto", "cpu", "cuda" or such as "cuda:1". `precision` is "auto", which is "fp32", or "tf32" or "bf16".
    """
    return Model(run, device, precision, threads)


@with_keywords_of("train")
def train(**options: Unpack[keywords.Train]) -> Model:
    """Trains a model in the folder `out`, or continues the run that is there, and returns the model.

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt. The same call then goes on from there.
    """
    folder, paused_by, is_interrupted = run_command("train", [], options)
    if paused_by == "SIGTERM":
        signal.raise_signal(signal.SIGTERM)  # The run is saved, so the process can end as it was asked to.
    if is_interrupted and paused_by in {"SIGINT", ""}:
        if threading.current_thread() is not threading.main_thread():
            signal.raise_signal(signal.SIGINT)  # for the main thread, whose Ctrl-C this was
        raise KeyboardInterrupt
    if paused_by.startswith("SIG"):
        warnings.warn(f"{paused_by} has paused the run. The same call goes on from there.", stacklevel=2)
    return load(folder, device=options.get("device") or "auto", threads=options.get("threads"))
