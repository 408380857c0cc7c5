"""Measures of a long rollout beside the data. Fields have the shape (t, C, space...), with NaN in masked cells."""

from __future__ import annotations

import numpy as np


def vrmse(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns the VRMSE of each frame."""
    space = tuple(range(2, truth.ndim))
    errors: np.ndarray = np.sqrt(np.nanmean((predicted - truth) ** 2, space) / np.nanvar(truth, space))
    return errors.mean(1)


def oscillation(signal: np.ndarray) -> tuple[float, float]:
    """Returns the frequency, in cycles a step, and the amplitude of the sine that fits a signal best."""
    steps = np.arange(len(signal))

    def fit(frequency: float) -> tuple[float, float]:
        angles = 2 * np.pi * frequency * steps
        basis = np.stack([np.cos(angles), np.sin(angles), np.ones(len(steps))], 1)
        weights = np.linalg.lstsq(basis, signal, rcond=None)[0]
        return float(np.square(basis @ weights - signal).sum()), float(np.hypot(*weights[:2]))

    peak = np.abs(np.fft.rfft(signal - signal.mean(), 16 * len(signal))).argmax() / (16 * len(signal))
    best = min(peak + np.linspace(-0.25, 0.25, 1001) / len(signal), key=fit)
    return float(best), fit(best)[1]


def shedding_errors(predicted: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Returns the relative errors of the frequency and the amplitude, where the data's last channel varies most."""
    cell = np.unravel_index(np.nanargmax(truth[:, -1].var(0)), truth.shape[2:])
    ours, theirs = (np.array(oscillation(fields[:, -1][(slice(None), *cell)])) for fields in (predicted, truth))
    frequency, amplitude = ours / theirs - 1
    return float(frequency), float(amplitude)


def shell_spectrum(fields: np.ndarray) -> np.ndarray:
    """Returns the mean energy in each shell of a periodic cube, from the wavenumber 1 on."""
    size = fields.shape[-1]
    waves = np.fft.fftfreq(size, 1 / size)
    shells = np.rint(np.sqrt(waves[:, None, None] ** 2 + waves[:, None] ** 2 + waves**2)).astype(int)
    energy = (np.abs(np.fft.fftn(fields, axes=(2, 3, 4))) ** 2).sum(1).mean(0) / (2 * size**6)
    return np.bincount(shells.ravel(), energy.ravel())[1:]


def turbulence_errors(late: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the relative errors of the energy, and of each shell up to two thirds of the cut-off at N / 3."""
    shells = round(2 * data.shape[-1] / 9)
    energy = np.square(late, dtype=float).mean() / np.square(data, dtype=float).mean()
    return float(energy - 1), (shell_spectrum(late) / shell_spectrum(data))[:shells] - 1
