// The cases of the ops from which users write their own models.
#include <whorl/core/check.h>
#include <whorl/tests/kernels/cases.h>
#include <whorl/whorl.h>

namespace whorl::test {
namespace {

using namespace nn;

class GeneralCases {
 public:
  std::vector<Case> list() && {
    // Odd sizes, channels that can and cannot be packed, no samples, and enough values for several threads.
    for (const Shape& x : std::vector<Shape>{{2, 1, 3, 5, 1},
                                             {3, 1, 2, 5, 3},
                                             {2, 2, 3, 2, 17},
                                             {2, 2, 2, 3, 16},
                                             {1, 1, 1, 7, 8},
                                             {0, 2, 2, 3, 8},
                                             {1, 1, 2, 2, 24},
                                             {2, 1, 1, 2, 136},
                                             {1, 2, 2, 2, 32},
                                             {2, 1, 2, 2, 40},
                                             {3, 1, 1, 3, 8}}) {
      add_elementwise(x);
      add_reductions(x);
      add_layouts(x);
      add_rows(x);
      add_grouped(x);
    }
    add_elementwise({2, 1, 37, 31, 8});
    add_reductions({2, 1, 67, 31, 8});
    for (const auto& [samples, queries, keys, heads, width] : std::vector<std::array<Index, 5>>{{1, 1, 1, 1, 1},
                                                                                                {2, 5, 7, 2, 3},
                                                                                                {1, 70, 9, 1, 8},
                                                                                                {1, 6, 67, 1, 5},
                                                                                                {0, 4, 4, 2, 4},
                                                                                                {1, 3, 5, 1, 70},
                                                                                                {1, 9, 16, 3, 16},
                                                                                                {2, 2, 3, 1, 4}})
      add_products(samples, queries, keys, heads, width);
    for (const Shape& x : std::vector<Shape>{
             {2, 1, 1, 9, 3}, {1, 1, 1, 4, 2}, {1, 1, 1, 5, 1}, {0, 1, 1, 6, 2}, {1, 1, 1, 70, 1}, {1, 1, 1, 6, 5}})
      add_spectral(x, 1, {1, 1, 3});
    add_spectral({1, 1, 5, 6, 2}, 2, {1, 2, 2});
    add_spectral({1, 2, 3, 4, 2}, 3, {1, 1, 2});
    return std::move(cases_);
  }

 private:
  /// The first `fields` inputs are bfloat16 in a bfloat16 run.
  void add(const std::string& name, std::vector<Shape> inputs, std::size_t fields,
           std::function<Tensor(const Tensors&)> op, bool differentiable = true) {
    cases_.push_back(
        {fmt::format("{} of {}", name, inputs[0]), std::move(inputs), std::move(op), differentiable, fields});
  }

  void add_elementwise(const Shape& x) {
    add("smooth functions", {x, x}, 2, [](const Tensors& in) {
      return fuse([&] {
        const Tensor positive = square(in[1]) + 0.5F;
        return gelu(in[0]) * sin(3 * in[1]) - cos(in[0]) / positive + nn::log(positive) * softplus(in[0]) +
               pow(positive, 0.5F * in[0]) + rsqrt(positive) + silu(in[0]) * nn::tanh(in[1]);
      });
    });
    add("kinks", {x, x}, 2, [](const Tensors& in) {
      return fuse([&] {
        return where(in[0] >= in[1], nn::abs(in[0]), clamp(in[1], -1, 0.5F)) + minimum(in[0], in[1]) +
               leaky_relu(in[1]) + nn::round(in[0]) * ne(in[0], 0);
      });
    });
    add("broadcasting", {x, {.n = x.n, .c = x.c}, {.h = x.h, .w = x.w}, {}}, 1,
        [](const Tensors& in) { return fuse([&] { return in[0] * in[1] + in[2]; }) - in[3]; });
    add("noise", {x}, 1, [](const Tensors& in) {
      const NoiseScope scope(3, 5);
      const Tensor uniform = rand_like(in[0]);
      const Tensor normal = randn_like(in[0]);
      return dropout(in[0], 0.3F) + uniform + normal;
    });
  }

  void add_reductions(const Shape& x) {
    add("sums", {x}, 1, [](const Tensors& in) {
      return sum(in[0], Axis::c) + mean(in[0], {Axis::n, Axis::w}) + mean(in[0], space_axes);
    });
    add("var", {x}, 1, [](const Tensors& in) { return var(in[0], {Axis::w, Axis::c}); });
    add("amax", {x}, 1, [](const Tensors& in) { return amax(in[0], {Axis::d, Axis::w}); });
  }

  void add_layouts(const Shape& x) {
    add("slices", {x, x}, 2,
        [x](const Tensors& in) { return cat({narrow(in[0], Axis::w, 1, x.w / 2, 2), in[1]}, Axis::w); });
    add("permutations", {x.with_channels(4 * x.c)}, 1, [](const Tensors& in) {
      return transpose(pixel_unshuffle(pixel_shuffle(in[0], {1, 2, 2}), {1, 1, 2}), Axis::d, Axis::w);
    });
  }

  void add_rows(const Shape& x) {
    add("softmax", {x}, 1, [](const Tensors& in) { return softmax(in[0]); });
    add("layer_norm", {x, {.c = x.c}, {.c = x.c}}, 1,
        [](const Tensors& in) { return layer_norm(in[0], in[1], in[2], 0.01F); });
  }

  void add_grouped(const Shape& x) {
    const ConvGeometry geometry{
        .stride = {1, 1, x.n == 2 ? 2 : 1}, .padding = {{0, 1, 2}, {0, 1, 2}}, .dilation = {1, 1, 2}, .groups = x.c};
    add("depthwise conv", {x, {x.c * (x.n == 3 ? 2 : 1), 1, 2, 3, 1}}, 1,
        [geometry](const Tensors& in) { return conv(in[0], in[1], geometry); });
    if (x.c != 16) return;
    add("dilated conv in groups", {x, {6, 1, 2, 3, 8}}, 1, [geometry](const Tensors& in) {
      return conv(in[0], in[1],
                  {.stride = geometry.stride, .padding = geometry.padding, .dilation = {1, 2, 2}, .groups = 2});
    });
  }

  void add_products(Index samples, Index queries, Index keys, Index heads, Index width) {
    const Shape q{.n = samples, .w = queries, .c = heads * width};
    const Shape k{.n = samples, .w = keys, .c = heads * width};
    add("attention", {q, k, k}, 3, [heads](const Tensors& in) { return attention(in[0], in[1], in[2], heads); });
    add("bmm", {q, {.n = samples, .w = q.c, .c = keys}}, 1, [](const Tensors& in) { return bmm(in[0], in[1]); });
  }

  void add_spectral(const Shape& x, int dimensions, const Extent& modes) {
    const Index frequencies = volume(modes) << (dimensions - 1);
    add("spectral_conv", {x, {.n = frequencies, .w = x.c, .c = 6}}, 1,
        [=](const Tensors& in) { return spectral_conv(in[0], in[1], dimensions, modes); });
  }

  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> cases_of_general_ops() { return GeneralCases().list(); }

}  // namespace whorl::test
