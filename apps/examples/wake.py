"""Simulates the wake of a cylinder (D2Q9 lattice Boltzmann) and writes re60.nc ... re140.nc.

    python wake.py FOLDER [RE ...]

Lengths are in diameters and speeds in the inflow speed. The grid is coarse: this is no reference solution.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np

NY, NX, CY, CX, DIAMETER, SPEED = 118, 228, 58.5, 46.5, 16, 0.1  # lattice units
ROWS, COLUMNS = np.arange(32) * 3 + 12, np.arange(64) * 3 + 12  # the nodes that are saved
SPIN_UP, FRAMES, STRIDE = 8000, 200, 40  # STRIDE is the steps between frames
EX, EY = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
BACK, WEIGHT = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6]), np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
HERMITE = np.array([np.ones(9), EX, EY, EX * EX - 1 / 3, EY * EY - 1 / 3, EX * EY])
TO_MOMENTS = HERMITE.astype("f4")
TO_POPULATIONS = (WEIGHT[:, None] * HERMITE.T * [1, 3, 3, 4.5, 4.5, 9]).astype("f4")


def simulate(reynolds: int) -> dict[str, np.ndarray]:
    """Relaxes only the stress (a regularised collision), which stays stable at low viscosity."""
    rate = 1 / (0.5 + 3 * SPEED * DIAMETER / reynolds)
    y, x = np.indices((NY, NX))
    body = np.hypot(x - CX, y - CY) < DIAMETER / 2
    link, node = np.nonzero([(np.roll(body, (-j, -i), (0, 1)) & ~body).ravel() for i, j in zip(EX, EY)])
    edge = np.minimum(np.minimum(y, NY - 1 - y) / 11, np.minimum(x / 11, (NX - 1 - x) / 24))
    keep = (1 - 0.3 * np.clip(1 - edge, 0, 1) ** 2).astype("f4").ravel()  # the rim absorbs waves
    inflow = np.array([[1], [SPEED], [0], [SPEED**2], [0], [0]], "f4")
    m = np.repeat(inflow, NY * NX, 1)
    m[2] = (SPEED * np.exp(-((x - CX - DIAMETER) ** 2 + (y - CY) ** 2) / DIAMETER**2)).ravel()  # starts shedding
    solid, forcing, f = np.flatnonzero(body), (1 - keep) * inflow, np.empty((9, NY * NX), "f4")
    frames, lift = [], []
    for step in range(SPIN_UP + FRAMES * STRIDE):
        m[:, solid] = [[1], [0], [0], [0], [0], [0]]
        u, v = m[1] / m[0], m[2] / m[0]
        m[3:] *= 1 - rate
        for row, stress in ((3, m[1] * u), (4, m[2] * v), (5, m[1] * v)):
            m[row] += rate * stress
        m *= keep
        m += forcing
        sent = TO_POPULATIONS @ m
        for q, shift in enumerate((EY * NX + EX) % (NY * NX)):  # what wraps round lands in the rim
            f[q, shift:], f[q, :shift] = sent[q, : NY * NX - shift], sent[q, NY * NX - shift :]
        f[BACK[link], node] = sent[link, node]
        if step >= SPIN_UP and step % STRIDE == 0:
            fields = np.array([(m[0] - 1) / (3 * SPEED**2), u / SPEED, v / SPEED], "f8").reshape(3, NY, NX)
            frames.append(np.where(body, np.nan, fields)[:, ROWS][:, :, COLUMNS])
            lift.append(4 * (EY[link] @ sent[link, node]) / (SPEED**2 * DIAMETER))
        np.matmul(TO_MOMENTS, f, out=m)
    return dict(zip("puv", np.stack(frames, 1))) | {"lift": np.array(lift)}


def write(path: Path, reynolds: int, fields: dict[str, np.ndarray]) -> None:
    time = (SPIN_UP + STRIDE * np.arange(FRAMES)) * SPEED / DIAMETER
    scales = {"time": time, "y": (ROWS - CY) / DIAMETER, "x": (COLUMNS - CX) / DIAMETER}
    units = {"time": "D/U", "y": "D", "x": "D", "p": "rho U^2", "u": "U", "v": "U", "lift": "1", "Re": "1"}
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs["title"] = np.bytes_(f"Cylinder wake at Re = {reynolds}")
        file.attrs["source"] = np.bytes_("D2Q9 lattice Boltzmann")
        file.attrs["cells_per_diameter"] = DIAMETER
        for name, values in scales.items():
            file.create_dataset(name, data=values).make_scale(name)
        for name, values in fields.items():
            data = file.create_dataset(name, data=values, compression="gzip", shuffle=True)
            for axis, scale in zip(data.dims, scales):
                axis.attach_scale(file[scale])
        file["Re"] = float(reynolds)
        for name, unit in units.items():
            file[name].attrs["units"] = np.bytes_(unit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("numbers", type=int, nargs="*", default=[60, 80, 100, 120, 140], metavar="RE")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for number in args.numbers:
        write(args.folder / f"re{number}.nc", number, simulate(number))
