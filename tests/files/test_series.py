"""Folders as solvers leave them: the order of files, restarts, gaps, and the files that hold no samples."""

import os
import shutil

import netCDF4
import numpy as np
import pytest

PLANES = ("--axes", "tyx")
PATTERN = np.random.default_rng(0).uniform(0, 0.5, (8, 8)).astype("f4").round(2)


def frames(times, run=0):
    """(t, c, y, x) of a field that rises by 1 in each unit of time."""
    return (np.asarray(times, "f4")[:, None, None, None] + 100 * run) + PATTERN


def write_part(whorl, name, times, run=0):
    whorl.write(name, {"u": frames(times, run)[:, 0], "time": np.asarray(times, "f8")})


def write_snapshot(whorl, name, time, run=0):
    with whorl.file(name) as file:
        file["u"], file.attrs["time"] = frames([time], run)[0, 0], time


def train(whorl, *flags, status=0):
    words = ["train", "--steps", 0, "--no-report", "--overwrite", "--out", "run", "--data", *flags]
    return whorl.run(*words, status=status).stderr


def windows(whorl, *flags):
    """The number of next-step windows, and the mean square of their steps."""
    train(whorl, *flags, "--task", "next-step", "--validation", 0)
    found = whorl.json("eval", "run", "--data", *flags)
    return found["samples"], round(found["persistence"]["mse"], 3)


@pytest.mark.parametrize(
    "names",
    [
        ["t_-1.5.h5", "t_-0.5.h5", "t_0.h5", "t_2.h5"],
        ["a5e-02.h5", "a2.5e-01.h5", "a1.0E+00.h5", "a3.h5", "a1e1.h5"],
        ["v1.2.9.h5", "v1.2.10.h5", "v1.10.1.h5"],
    ],
    ids=lambda names: names[0],
)
def test_numbers_in_names_order_files_without_times(whorl, names):
    for number, name in enumerate(names):
        whorl.write(f"data/{name}", {"u": frames([number])[0, 0]})
    whorl.reads(frames(range(len(names))), "data", "--axes", "yx")


@pytest.mark.parametrize("seed", range(4))
def test_times_order_files_ahead_of_their_names(whorl, seed):
    random = np.random.default_rng(seed)
    for number, time in enumerate(random.permutation(6)):
        write_snapshot(whorl, f"snapshots/out_{number}.h5", time)
        write_part(whorl, f"parts/{'abcdef'[number]}.h5", 3 * time + np.arange(3))
    whorl.reads(frames(range(6)), "snapshots", "--axes", "yx")
    flags = ["--files", "times"] * (seed % 2)
    whorl.reads(frames(range(18)), "parts", *PLANES, *flags)
    whorl.reads(frames(range(1, 18, 4)), "parts", *PLANES, *flags, "--slice", "1::4")
    whorl.reads(frames(range(4, 18)), "parts", *PLANES, *flags, "--slice", "4::1")
    whorl.reads(frames(range(0, 18, 3)), "parts", *PLANES, *flags, "--slice", ":1")


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian", "all_leap"])
def test_each_file_may_count_its_times_from_its_own_date(whorl, calendar):
    (whorl.folder / "data").mkdir()
    dates = netCDF4.num2date(np.arange(9), "days since 1900-02-25", calendar)
    units = {
        "c": "days since 1582-01-01",
        "a": "hours since 1900-03-01T06:00:00+06:00",
        "b": "seconds since 2001-1-1 0:0",
    }
    for part, (name, own) in enumerate(units.items()):
        with netCDF4.Dataset(whorl.folder / f"data/{name}.nc", "w") as file:
            for axis, size in {"time": 3, "y": 8, "x": 8}.items():
                file.createDimension(axis, size)
            file.createVariable("u", "f4", ("time", "y", "x"))[:] = frames(range(3 * part, 3 * part + 3))[:, 0]
            file.createVariable("time", "f8", "time")[:] = netCDF4.date2num(
                dates[3 * part : 3 * part + 3], own, calendar
            )
            file["time"].setncatts({"units": own, "calendar": calendar})
    whorl.run("convert", "--data", "data", "--out", "copies/")
    for folder in ("data", "copies"):
        whorl.reads(frames(range(9)), folder)
        with whorl.file("converted.h5", "r") as file:
            np.testing.assert_allclose(np.diff(file["t"][:, 0]), 24)


def test_a_restart_counts_each_time_once(whorl, runs):
    for name, times in {
        "parts/run.h5": range(6),
        "parts/run_restart.h5": range(3, 9),
        "parts/z.h5": range(8, 11),
    }.items():
        write_part(whorl, name, times)
    for leg, times in enumerate([range(6), range(4, 11)]):
        for time in times:
            write_snapshot(whorl, f"legs/restart{leg}/t{time}.h5", time)
    write_part(whorl, "appended.h5", [*range(7), *range(4, 11)])
    for flags in (["parts", *PLANES], ["legs", "--axes", "yx"], ["appended.h5", *PLANES]):
        whorl.reads(frames(range(11)), *flags)
        assert windows(whorl, *flags) == (10, 1)
    assert "leaves out 4 steps" in train(whorl, "parts", *PLANES)
    assert whorl.json("inspect", "--data", "parts", *PLANES, "--files", "trajectories")["samples"] == 15
    for out in ("archive.h5", "archives/"):
        assert whorl.json("encode", runs(), "--data", "parts", *PLANES, "--fields", "u", "--out", out)["samples"] == 15


def test_the_targets_of_an_appended_restart_stay_with_their_samples(whorl):
    times = np.array([*range(7), *range(4, 11)], "f8")
    whorl.write("flow.h5", {"u": frames(times)[:, 0], "time": times, "lift": times})
    train(whorl, "flow.h5", *PLANES, "--task", "regress", "--targets", "lift", "--validation", 0)
    assert whorl.json("eval", "run", "--data", "flow.h5")["mean"]["mse"] == pytest.approx(np.var(range(11)), rel=1e-5)


def test_a_rerun_from_the_start_counts_once(whorl):
    write_part(whorl, "parts/first.h5", range(5))
    write_part(whorl, "parts/second.h5", range(7))
    write_part(whorl, "appended.h5", [*range(4), *range(7)])
    for name in ("parts", "appended.h5"):
        whorl.reads(frames(range(7)), name, *PLANES)


def test_runs_that_differ_only_at_a_wall_or_write_in_turn_stay_apart(whorl):
    for run, times in enumerate([range(6), range(2, 5)]):
        flow = np.ones((len(times), 48, 64, 64), "f4")
        flow[:, :4] = whorl.noise(4, 64, 64) + run
        whorl.write(f"walls/re{run}.h5", {"u": flow, "time": np.asarray(times, "f8")})
        for time in range(12):
            write_snapshot(whorl, f"turns/re{run}_t{time}.h5", time + run / 2, run)
    assert whorl.json("inspect", "--data", "walls", "--axes", "tzyx")["samples"] == 9
    assert windows(whorl, "turns", "--axes", "yx") == (22, 1)


def test_what_the_times_leave_in_doubt_is_said(whorl):
    write_part(whorl, "runs/re100/out.h5", range(4))
    write_part(whorl, "runs/re200/out.h5", range(4, 8))
    assert "re200/out.h5 continues" in train(whorl, "runs", *PLANES)
    whorl.write("killed.h5", {"u": frames(range(3))[:, 0], "time": np.array([0, 1, np.nan])})
    assert "Some times of killed.h5 are missing" in train(whorl, "killed.h5", *PLANES)


def test_files_must_agree_in_their_times_and_grids(whorl):
    def write(name, field, times, y, units="m/s"):
        whorl.write(name, {field: frames(range(3))[:, 0], "time": np.asarray(times, "f8"), "y": y})
        with whorl.file(name, "r+") as file:
            file[field].attrs["units"] = units

    y, flags = np.arange(8.0), ("data", *PLANES, "--fields", "u,v")
    write("data/u.h5", "u", [0, 1, 2], y)
    write("data/v.h5", "v", [0.5, 1.5, 2.5], y + 0.5)
    whorl.reads(frames(range(3)).repeat(2, 1), *flags)
    write("data/v.h5", "v", [1, 2, 3], y)
    whorl.refuses(["u.h5 at the time 0", "v.h5 at the time 1"], *flags)
    write("data/v.h5", "v", [0, 1, 2], y[::-1])
    whorl.refuses(["different grids", "from 7 to 0"], *flags)
    write("later.h5", "u", [3, 4, 5], y[::-1])
    whorl.refuses(["mirror images", "later.h5"], "data/u.h5", "later.h5", *PLANES)
    write("later.h5", "u", [3, 4, 5], y, "cm/s")
    assert "'cm/s'" in train(whorl, "data/u.h5", "later.h5", *PLANES)


def test_digits_may_belong_to_the_name_of_a_file_that_is_one_array(whorl):
    flow = whorl.noise(3, 3, 4, 5)
    for folder in "abc":
        (whorl.folder / folder).mkdir()
    for t, c in np.ndindex(3, 3):
        np.save(whorl.folder / f"a/u{c + 1}_{t:04}.npy", flow[t, c])
        np.save(whorl.folder / f"b/{['CO', 'CO2', 'O2'][c]}.npy", flow[0, c])
        np.save(whorl.folder / f"c/{['u10', 'v10', 'u100'][c]}.npy", flow[0, c])
    whorl.refuses(["u1,u2,u3"], "a", "--axes", "yx")
    whorl.reads(flow, "a", "--axes", "yx", "--fields", "u1,u2,u3")
    whorl.reads(flow[:1], "b", "--axes", "yx", "--fields", "CO,CO2,O2")
    whorl.reads(flow[:1, :1], "b", "--axes", "yx", "--fields", "CO")
    whorl.reads(flow[:1, :2], "c", "--axes", "yx", "--fields", "u10,v10")
    (whorl.folder / "a/u2_0002.npy").unlink()
    whorl.refuses(["u1_0002.npy has no partner"], "a", "--axes", "yx", "--fields", "u1,u2")


def test_other_trajectories_are_no_restarts(whorl):
    for run, start in enumerate([0, 0, 3]):
        write_part(whorl, f"parts/re{run}.h5", range(start, start + 6), run)
        for time in range(4):
            write_snapshot(whorl, f"snapshots/re{run}_t{time}.h5", time + run / 7, run)
    assert windows(whorl, "parts", *PLANES) == (15, 1)
    assert windows(whorl, "snapshots", "--axes", "yx") == (9, 1)
    # The user's word makes a restart of what its values do not.
    expected = np.concatenate([frames(range(3), 1), frames(range(3, 9), 2)])
    whorl.reads(expected, "parts/re1.h5", "parts/re2.h5", *PLANES, "--files", "times")


def test_gaps_and_uneven_steps_make_no_window(whorl):
    times = [0, 1, 2, 3, 7, 8, 8.5, 9.5, 10.5]
    write_part(whorl, "flow.h5", times)
    for number, time in enumerate(times):
        write_snapshot(whorl, f"data/{number}.h5", time)
    whorl.run("convert", "--data", "flow.h5", *PLANES, "--out", "copy.h5")
    for flags in (["flow.h5", *PLANES], ["data", "--axes", "yx"], ["copy.h5"]):
        assert windows(whorl, *flags) == (6, 1)
    assert "2 gaps or uneven steps" in train(whorl, "copy.h5", "--task", "next-step", "--validation", 0)
    assert "uneven" in train(whorl, "copy.h5", "--task", "next-step", "--history", 4, "--validation", 0, status=2)


def test_a_step_runs_through_files_that_only_the_user_calls_times(whorl):
    for number in range(3):
        whorl.write(f"data/{number}.h5", {"u": frames(range(5 * number, 5 * number + 5))[:, 0]})
    whorl.reads(frames(range(0, 15, 2)), "data", *PLANES, "--files", "times", "--slice", "::2")
    whorl.reads(frames([0, 4, 5, 9, 10, 14]), "data", *PLANES, "--slice", "::4")


def test_validation_data_is_never_trained_on(whorl):
    for number in range(3):
        write_part(whorl, f"data/{number}.h5", range(4 * number, 4 * number + 5))
    os.link(whorl.folder / "data/2.h5", whorl.folder / "link.h5")
    shutil.copy(whorl.folder / "data/1.h5", whorl.folder / "copy.h5")
    for name in ("data/2.h5", "link.h5"):
        log = train(whorl, "data", *PLANES, "--val-data", name)
        assert "data/2.h5" in log
        assert "9 samples" in log
        assert "4 for validation" in log, "the state from which it restarted is trained on"
        assert "may have seen" not in whorl.run("report", "run").stderr
    assert "in the training data too" in train(whorl, "data", *PLANES, "--val-data", "copy.h5", status=2)
    assert "nothing is left" in train(whorl, "data", *PLANES, "--val-data", "data", status=2)
    for name in ("a.h5", "b.h5"):
        whorl.write(name, {"u": frames(range(4))[:, 0]})
    assert "b.h5 holds the same values as a.h5" in train(whorl, "a.h5", *PLANES, "--val-data", "b.h5", status=2)


def test_validation_knows_a_rounded_state_in_other_units_and_in_its_middle(whorl):
    def write(name, times, start=0, factor=1.0):
        whorl.write(name, {"u": frames(times)[:, 0] * factor, "time": np.asarray(times, "f8") - start})
        with whorl.file(name, "r+") as file:
            file["time"].attrs["units"] = f"hours since 2000-01-01 {start:02}:00"

    write("train.h5", range(3, 10))
    write("later.h5", range(6, 14), start=5, factor=1 + 1e-6)
    assert "4 for validation" in train(whorl, "train.h5", *PLANES, "--val-data", "later.h5")
    write("around.h5", range(14))
    assert "Some samples of around.h5" in train(whorl, "train.h5", *PLANES, "--val-data", "around.h5", status=2)


@pytest.mark.parametrize("fields", [[], ["--fields", "u"]], ids=str)
def test_restarts_and_statistics_are_passed_over(whorl, fields):
    plane = PATTERN
    for time in range(4):
        whorl.write(f"data/snap_{time}.h5", {"u": frames([time])[0, 0], "x": np.arange(8.0)})
    others = {
        "restart_0003.h5": {"u": plane},
        "stats.h5": {"u": plane},
        "the_rst.h5": {"u": plane},
        "checkpoints/c_1.h5": {"u": plane},
        "post.h5": {"favre/u": plane},
        "state.h5": {"q": np.ones((4, 8, 8)), "x": np.arange(8.0)},
        "probes.h5": {"lift": np.ones(9)},
    }
    for name, arrays in others.items():
        whorl.write(f"data/{name}", arrays)
    (whorl.folder / "data/restart_0004.h5").write_bytes(b"\x89HDF")
    flags = ["data", "--axes", "yx", *fields]
    whorl.reads(frames(range(4)), *flags)
    assert "data/post.h5" in whorl.json("inspect", "--data", *flags)["warnings"][0]
    assert whorl.json("inspect", "--data", "data/stats.h5", *flags)["samples"] == 5
    whorl.write("data/snap_4.h5", {"x": np.arange(8.0)})
    whorl.refuses(["snap_4.h5"], *flags)


def test_a_mean_beside_its_field_is_no_sample(whorl):
    whorl.write("flow.h5", {"u": PATTERN, "mean/u": PATTERN + 1})
    whorl.reads(frames([0]), "flow.h5", "--axes", "yx", "--fields", "u")
    whorl.reads(frames([1]), "flow.h5", "--axes", "yx", "--fields", "mean/u")


def test_a_group_for_each_variable_gives_channels(whorl):
    flow = whorl.noise(11, 2, 3, 4)
    whorl.write("a.h5", {f"series/{'uv'[c]}/{10 * t}": flow[t, c] for t, c in np.ndindex(11, 2)})
    whorl.reads(flow, "a.h5", "--axes", "yx", channels=["u", "v"])
    whorl.write("b.h5", {"density/data": flow[0, 0], "energy/data": flow[0, 1]})
    whorl.reads(flow[:1], "b.h5", "--axes", "yx", channels=["density", "energy"])
    whorl.write("c.h5", {"test/data": flow[0, 0], "train/data": flow[1, 0]})
    whorl.reads(flow[:2, :1], "c.h5", "--axes", "yx", channels=["data"])
