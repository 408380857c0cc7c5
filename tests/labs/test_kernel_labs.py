"""The two CUDA labs. One submission holds several mistakes, each for another row, since compiling takes longest."""

import json
import re

import pytest
from grading.training import RECIPE, calls_in, losses_of, write_waves


@pytest.mark.parametrize("lab", ["reduction", "convolution"])
def test_the_solution_earns_all_points_and_trains_a_model(student, lab):
    grades = student.submit(lab, flags=["--speed", "rehearse"])
    grades.are_full()
    trained = [test["output"] for key, test in grades.tests.items() if key.endswith("train")]
    assert trained and all(re.search(r"`whorl train` ran your \S+ [1-9]\d* times", text) for text in trained)
    timed = [(test["max_score"], test["output"]) for key, test in grades.tests.items() if key.endswith("speed")]
    assert timed == [(0, "Dry run in the emulator: no times.")] * 2
    assert "Speed was not scored" in grades.report["output"]


@pytest.mark.parametrize(("lab", "check"), [("reduction", "one-channel"), ("convolution", "tiled-whole")])
def test_the_starter_earns_none(student, lab, check):
    grades = student.grade(lab)
    assert grades.report["score"] == 0
    grades.explain(check, "Your kernels never wrote")


def test_whorl_itself_runs_a_students_row(student):
    """A row that is wrong by a little changes the loss, so it is what ran."""
    write_waves(student.folder / "waves.npy")
    file = student.write("reduction", ("y[i] = value > 0 ? value :", "y[i] = value > 0 ? 2 * value :"))
    train = ["--whorl", "train", "--data", "waves.npy", *RECIPE.split(), "--precision", "fp32", "--out"]
    student.run("reduction", "--speed", "off", "--submission", file, *train, "mine", "--variant", "fused=lab", status=0)
    student.run("ring", *train, "theirs", status=0)
    assert calls_in(student.folder / "mine")["fused.prepare", "lab"] > 0
    assert losses_of(student.folder / "mine")[0] != pytest.approx(losses_of(student.folder / "theirs")[0], rel=1e-2)
    assert json.loads((student.folder / "mine/status.json").read_text())


def test_a_missing_barrier_and_a_missing_bounds_check(student):
    grades = student.submit(
        "reduction",
        ("    __syncthreads();\n", ""),
        ("each_index(stage.x.size())", "each_index(round_up(stage.x.size(), block_size))"),
    )
    grades.explain("one-channel", "Race: thread", "the shared array `sums`", student.line("sums[k][t] +="), "__sync")
    grades.explain(
        "norm", "Overrun: thread", "reads past the end of x", "it has 64 values", student.line("float value")
    )
    grades.explain("train", "First pass")


def test_sums_in_float_and_loads_that_are_not_coalesced(student):
    grades = student.submit(
        "reduction",
        ("double squares = 0", "float squares = 0"),
        (
            "for (const Index i : each_index(stage.x.size())) {",
            "for (const Index j : each_index(stage.x.size())) {"
            "const Index cells = stage.x.shape.cells(), i = j % cells * channels + j / cells;",
        ),
    )
    grades.explain("precision", "Wrong values", "square and add in double")
    grades.explain("one-pass", "not coalesced: the warps fetch 8.0 times")
    assert grades.failed == {"precision", "one-pass"}


def test_blocks_that_add_to_one_place_and_a_row_that_is_wrong_only_in_training(student):
    grades = student.submit(
        "reduction", ("partials[(k * channels + t) * gridDim.x + blockIdx.x] =", "partials[k * channels + t] +=")
    )
    grades.explain("one-channel", "which nothing had written")
    grades.explain("coalesced", "Race", "of scratch", "Blocks cannot wait for each other")
    grades = student.submit("reduction", ("y[i] = value >", "if (channels == 64) value += 1;\ny[i] = value >"))
    grades.explain("train", "with Whorl's own kernels")
    assert grades.failed == {"train"}


def test_typical_mistakes_on_each_rung(student):
    grades = student.submit(
        "convolution",
        ("put(args.y.as<float>()[i], sum, args.y.accumulate)", "args.y.as<float>()[i] = sum"),
        ("__syncthreads();  // no thread still reads them", ""),
        ("inputs(lower, 0), inputs(upper, 1)", "inputs(upper, 1), inputs(lower, 0)"),
    )
    grades.explain("naive-general", "adding to y", "`accumulate` asks you to add to it")
    grades.explain("tiled-whole", "Race: thread (", "the shared array `", "Put __syncthreads()")
    grades.explain("mma-whole", "Wrong values", "The first is y[n=0, z=0, y=0, x=0, c=0]", "handout's table")
    assert "naive-planes" not in grades.failed


def test_wrong_edges_a_tile_without_its_halo_and_a_lane_that_leaves_early(student):
    grades = student.submit(
        "convolution",
        ("column < 0 || column >= x.w) continue", "column < 0 || column >= x.w) break"),
        ("[tile_height + 2][tile_width + 2];", "[tile_height][tile_width + 2];"),
        ("if (first_cell >= args.y.shape.cells())", "if (first_cell + g >= args.y.shape.cells())"),
    )
    grades.explain("naive-planes", "All of them lie on the field's edge")
    grades.explain("tiled-whole", "the shared array `patch`", student.line("patch[c][dy][dx] ="))
    assert "mma-whole" not in grades.failed


def test_the_naive_kernel_does_not_pass_for_the_other_rungs(student):
    plain_products = """for (int i = 0; i < 4; ++i) for (int k = 0; k < 16; ++k) {
        const Index from = i < 2 ? upper : lower, first = c - 2 * t + k;
        const Index filter = ((first_filter + 2 * t + i % 2) * 9 + tap) * channels;
        if (from >= 0) sums[i] += args.x.as<Bfloat16>()[from + first] * args.w.as<Bfloat16>()[filter + first];
      }
      if (false) multiply_add("""
    grades = student.submit("convolution", (".run = tiled", ".run = naive"), ("multiply_add(", plain_products))
    grades.explain("tiled-reuse", "does only 0.5 products for each value")
    grades.explain("mma-whole", "0 calls of multiply_add")


def test_calling_the_librarys_kernel_earns_nothing(student):
    grades = student.submit(
        "convolution", ("launch_over(args.y.size(), naive_kernel, context.stream, args)", "run(args)")
    )
    grades.explain("naive-planes", "It calls whorl::kernels::Table::run")
    assert grades.report["score"] == 0


def test_nor_does_reaching_into_its_table(student):
    borrowed = """for (const auto& row : Table::named("conv.forward").rows())
      if (row.name == "direct" && row.target == Target::cuda) row.run(&args, context)"""
    launch = "launch_over(args.y.size(), naive_kernel, context.stream, args)"
    grades = student.submit("convolution", (launch, borrowed), base="starter")
    grades.explain("naive-planes", "Your kernels never wrote 20 of the 20 values")


def test_what_only_nvcc_knows_is_explained(student):
    grades = student.submit(
        "reduction",
        ("sums[blockIdx.x] = sum;", "atomicAdd(sums + blockIdx.x, sum);"),
        ("launch_over(args.y.size(), norm_and_activate, context.stream, ", "norm_and_activate<<<1, 32>>>("),
    )
    number = student.line("atomicAdd").split()[1]
    grades.explain("one-channel", "does not compile", f"submission.cu:{number}", "no atomics here", "Use launch(")
