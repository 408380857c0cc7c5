#include <fmt/ranges.h>
#include <whorl/dist/parallel/partition.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/ops/strided.h>

#include <numeric>

namespace whorl::nn {
namespace {

constexpr int number_of(Axis axis) { return static_cast<int>(axis); }
constexpr char letter_of(Axis axis) { return "ndhwc"[number_of(axis)]; }

Index length_along(const Tensor& x, Axis axis) { return x.shape().sizes()[number_of(axis)]; }

std::array<Index, 5> with(std::array<Index, 5> numbers, Axis axis, Index number) {
  numbers[number_of(axis)] = number;
  return numbers;
}

void require_unsplit(std::string_view op, const Tensor& x, Axis axis) {
  require(!x.partition() || x.partition()->axis + 1 != number_of(axis), "{}: ranks have split the axis {}, with {}.",
          op, letter_of(axis), "split-domain"_option);
}

}  // namespace

Tensor narrow(const Tensor& x, Axis axis, Index first, Index count, Index step) {
  require_unsplit("narrow", x, axis);
  require(
      first >= 0 && count >= 0 && step > 0 && first + (count > 0 ? (count - 1) * step + 1 : 0) <= length_along(x, axis),
      "narrow: {} has no {} indices along {} from {} on, {} apart.", x.shape(), count, letter_of(axis), first, step);
  if (const Index own = x.placement().is_sharded() ? x.placement().part->samples.count : 0;
      axis == Axis::n && own > 0) {
    require(
        x.shape().n > own && first % own == 0 && count % own == 0 && step == 1,
        "narrow: the axis n holds only this rank's samples. It can be cut only where `cat` has joined whole batches.");
  }
  const Shape shape = Shape::of(with(x.shape().sizes(), axis, count));
  return gather_view(x, box_in(x.shape(), shape, with({}, axis, first), with(Shape().sizes(), axis, step)), shape);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& lengths, Axis axis) {
  require_unsplit("split", x, axis);
  require(std::reduce(lengths.begin(), lengths.end()) == length_along(x, axis),
          "split: parts of {} do not add up to the axis {} of {}.", fmt::join(lengths, ", "), letter_of(axis),
          x.shape());
  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  for (Index first = 0; const Index length : lengths)
    parts.push_back(narrow(x, axis, std::exchange(first, first + length), length));
  return parts;
}

Tensor cat(const std::vector<Tensor>& parts, Axis axis) {
  require(!parts.empty(), "cat: expected at least one tensor.");
  const auto across = [&](const Tensor& x) { return with(x.shape().sizes(), axis, 0); };
  const bool are_all_shares = std::ranges::all_of(parts, [](const Tensor& x) { return x.placement().is_partial; });
  const bool are_all_alike = std::ranges::all_of(parts, [&](const Tensor& x) { return x.dtype() == parts[0].dtype(); });
  std::vector<Tensor> inputs;
  Index length = 0;
  for (const Tensor& x : parts) {
    require_together("cat", parts[0], x);
    require_unsplit("cat", x, axis);
    require(across(x) == across(parts[0]), "cat: {} and {} may differ only along {}.", parts[0].shape(), x.shape(),
            letter_of(axis));
    inputs.push_back(cast(are_all_shares ? x : all_reduce(x), are_all_alike ? x.dtype() : widened(x.dtype())));
    length += length_along(x, axis);
  }

  Tensor y = inputs[0].sibling(Shape::of(with(across(parts[0]), axis, length)));
  std::vector<std::pair<StridedLayout, Gradient>> places;
  for (Index first = 0; const Tensor& x : inputs) {
    places.emplace_back(
        box_in(y.shape(), x.shape(), with({}, axis, std::exchange(first, first + length_along(x, axis)))), Gradient(x));
    kernels::run(kernels::strided::Copy{.layout = places.back().first, .scatters = true, .from = x, .to = y});
    if (x.placement().part) y = y.with_placement(x.placement());
    if (x.partition()) y = y.with_partition(x.partition());
  }
  return record_placed(y, inputs, [places](const Tensor& dy) {
    for (const auto& [layout, dx] : places) {
      if (dx) kernels::run(kernels::strided::Copy{.layout = layout, .from = dy, .to = dx.output()});
    }
  });
}

Tensor transpose(const Tensor& x, Axis a, Axis b) {
  require_unsplit("transpose", x, a);
  require_unsplit("transpose", x, b);
  require(!x.placement().is_sharded() || (a != Axis::n && b != Axis::n),
          "transpose: the axis n holds only this rank's samples, and cannot be moved.");
  const std::array<Index, 5> sizes = x.shape().sizes();
  std::vector order{0, 1, 2, 3, 4};
  std::swap(order[number_of(a)], order[number_of(b)]);
  return gather_view(x, permutation_of({sizes.begin(), sizes.end()}, order),
                     Shape::of(with(with(sizes, a, length_along(x, b)), b, length_along(x, a))));
}

Tensor pixel_shuffle(const Tensor& x, const Extent& factor) {
  require_whole_field("pixel_shuffle", x);
  require_positive("pixel_shuffle", "factor", factor);
  const auto [n, d, h, w, c] = x.shape();
  require(c % volume(factor) == 0, "pixel_shuffle: blocks of {} cells do not divide the channels of {}.",
          volume(factor), x.shape());
  const Shape shape{.n = n, .d = d * factor[0], .h = h * factor[1], .w = w * factor[2], .c = c / volume(factor)};
  return gather_view(
      x, permutation_of({n, d, h, w, shape.c, factor[0], factor[1], factor[2]}, {0, 1, 5, 2, 6, 3, 7, 4}), shape);
}

Tensor pixel_unshuffle(const Tensor& x, const Extent& factor) {
  require_whole_field("pixel_unshuffle", x);
  require_positive("pixel_unshuffle", "factor", factor);
  const auto [n, d, h, w, c] = x.shape();
  const Shape shape{.n = n, .d = d / factor[0], .h = h / factor[1], .w = w / factor[2], .c = c * volume(factor)};
  require(shape.with_samples(1).size() == d * h * w * c, "pixel_unshuffle: blocks of {} do not divide {}.",
          to_string(factor), x.shape());
  return gather_view(
      x, permutation_of({n, shape.d, factor[0], shape.h, factor[1], shape.w, factor[2], c}, {0, 1, 3, 5, 7, 2, 4, 6}),
      shape);
}

}  // namespace whorl::nn
