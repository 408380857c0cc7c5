#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/kernels/conv/op.h>

namespace whorl::labs {
namespace {

struct Convolution {
  Shape x;
  Index filters = 1;
  Extent taps{1, 3, 3};
  Extent stride{1, 1, 1};
  Extent padding{0, 1, 1};
  bool accumulate = false;

  Shape w() const { return Shape::of(filters, taps, x.c); }
  Shape y() const {
    const auto size = [&](int axis) { return (x.space()[axis] + 2 * padding[axis] - taps[axis]) / stride[axis] + 1; };
    return Shape::of(x.n, each_axis(size), filters);
  }
  Index products() const { return w().size() * y().cells(); }

  KernelCase in(DType dtype) const {
    const kernels::conv::Forward args{.window = {.stride = stride, .padding = padding},
                                      .x = described(x, dtype),
                                      .w = described(w(), dtype),
                                      .y = {described(y(), dtype), accumulate}};
    KernelCase trial(fmt::format("x {}, w {}, stride {}, padding {}{}", to_string(x), to_string(w()), to_string(stride),
                                 to_string(padding), accumulate ? ", adding to y" : ""),
                     args, {"x", "w", "y"});
    if (dtype == DType::bfloat16) trial.tolerance = 1e-2;
    return trial;
  }
};

void check_all(std::string_view row, DType dtype, std::initializer_list<Convolution> cases) {
  for (const Convolution& convolution : cases) check_row(row, convolution.in(dtype));
}

const Check naive_planes("naive-planes", [] {
  check_all("lab_naive", DType::float32,
            {{.x = {.h = 6, .w = 7}, .padding = {}},
             {.x = {.h = 6, .w = 7}},
             {.x = {.n = 2, .h = 19, .w = 23, .c = 3}, .filters = 5}});
});

const Check naive_general("naive-general", [] {
  check_all("lab_naive", DType::float32,
            {{.x = {.h = 9, .w = 8, .c = 2}, .filters = 3, .stride = {1, 2, 2}},
             {.x = {2, 5, 6, 7, 2}, .filters = 3, .taps = {3, 2, 4}, .stride = {2, 1, 3}, .padding = {1, 0, 2}},
             {.x = {.h = 5, .w = 4, .c = 2}, .filters = 2, .accumulate = true}});
});

const Check tiled_whole("tiled-whole", [] {
  check_all("lab_tiled", DType::float32,
            {{.x = {.h = 8, .w = 16, .c = 8}, .filters = 8}, {.x = {.n = 2, .h = 16, .w = 32, .c = 16}, .filters = 8}});
});

const Check tiled_ragged("tiled-ragged", [] {
  check_all("lab_tiled", DType::float32,
            {{.x = {.h = 11, .w = 19, .c = 3}, .filters = 5},
             {.x = {.n = 2, .h = 5, .w = 7, .c = 11}, .filters = 9, .padding = {0, 0, 2}},
             {.x = {.h = 1, .w = 2, .c = 1}, .filters = 2, .accumulate = true}});
});

const Check tiled_reuse("tiled-reuse", [] {
  const Convolution convolution{.x = {.h = 16, .w = 32, .c = 16}, .filters = 16};
  const Conduct conduct = check_row("lab_tiled", convolution.in(DType::float32));
  const Index bytes = conduct.traffic.at("x").bytes_read + conduct.traffic.at("w").bytes_read;
  const double uses = 4 * static_cast<double>(convolution.products()) / static_cast<double>(bytes);
  const std::string found = fmt::format("{:.1f} products for each value that it loads from global memory", uses);
  expect(uses >= 8, "The values are right, but the kernel does only {}. Stage both x and w in shared memory to pass 8.",
         found);
  note(fmt::format("It does {}.", found));
});

void check_on_tensor_cores(std::initializer_list<Convolution> cases) {
  for (const Convolution& convolution : cases) {
    KernelCase trial = convolution.in(DType::bfloat16);
    trial.hint = "Compare what each lane holds with the handout's table.";
    const Index instructions = check_row("lab_mma", trial).matrix_instructions;
    // Half is enough: a kernel may skip the taps that meet only padding.
    expect(2 * instructions * 16 * 8 * 16 >= convolution.products(),
           "The values are right, but {} calls of multiply_add cannot have done the {} products. Use the tensor cores.",
           instructions, convolution.products());
  }
}

const Check mma_whole("mma-whole", [] {
  check_on_tensor_cores(
      {{.x = {.h = 4, .w = 4, .c = 16}, .filters = 8}, {.x = {.h = 16, .w = 16, .c = 32}, .filters = 16}});
});

const Check mma_ragged("mma-ragged", [] {
  check_on_tensor_cores({{.x = {.n = 3, .h = 7, .w = 9, .c = 16}, .filters = 24},
                         {.x = {.h = 7, .w = 5, .c = 48}, .filters = 8, .padding = {}, .accumulate = true}});
});

void time_convolution(std::string_view row, DType dtype) {
  const Shape x = is_dry_run() ? Shape{.h = 8, .w = 8, .c = 32} : Shape{16, 1, 256, 256, 32};
  KernelCase trial = Convolution{.x = x, .filters = 32}.in(dtype);
  trial.tolerance *= 2;  // both sides round
  time_row(row, trial);
}

const Check tiled_speed("tiled-speed", [] { time_convolution("lab_tiled", DType::float32); });
const Check mma_speed("mma-speed", [] { time_convolution("lab_mma", DType::bfloat16); });

}  // namespace
}  // namespace whorl::labs
