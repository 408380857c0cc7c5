#include <fmt/ranges.h>
#include <whorl/capi/array.h>
#include <whorl/core/check.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace whorl::capi {
namespace {

using Numbers = std::array<std::int64_t, WHORL_MAX_AXES>;

const whorl_array& present(const whorl_array* array, const std::string& title) {
  require(array != nullptr, "The {} array is NULL.", title);
  return *array;
}

Numbers dense_strides(const whorl_array& array, std::size_t rank) {
  Numbers strides{};
  Index stride = 1;
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = array.order == WHORL_FORTRAN_ORDER ? i : rank - 1 - i;
    strides[axis] = stride;
    stride *= array.shape[axis];
  }
  return strides;
}

/// Refuses strides that make values overlap: each axis must step past everything that the faster axes span.
void require_apart(const whorl_array& array, std::size_t rank, const std::string& title) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](std::size_t axis) { return array.shape[axis] <= 1; });
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return array.strides[axis]; });
  double span = 1;
  for (const std::size_t axis : axes) {
    const auto stride = static_cast<double>(array.strides[axis]);
    const bool is_apart = stride >= span;
    span += stride * static_cast<double>(array.shape[axis] - 1);
    require(is_apart && span <= io::limits::array_values,
            "The {} array has the strides {}. They must be positive, in values, and keep the values apart.", title,
            fmt::join(std::span(array.strides, rank), ", "));
  }
}

}  // namespace

Axes::Axes(std::string title, const char* letters, std::string space)
    : title_(std::move(title)), letters_(letters != nullptr ? letters : ""), space_(std::move(space)) {
  const auto count = [&](char letter) { return std::ranges::count(letters_, letter); };
  require(letters_.find_first_not_of("ntc" + space_) == std::string::npos &&
              std::ranges::all_of(letters_, [&](char letter) { return count(letter) == 1; }) &&
              std::ranges::all_of(space_, count),
          "The {} array has the axes '{}'. This model needs {}, and may have n, t and c, each once and in any order.",
          title_, letters_, space_.empty() ? "no space axes there" : fmt::format("{}", fmt::join(space_, ", ")));
}

Index& Axes::along(char letter, Sizes& sizes) const {
  if (letter == 'n') return sizes.frame.n;
  if (letter == 't') return sizes.frames;
  if (letter == 'c') return sizes.frame.c;
  return *std::array{&sizes.frame.d, &sizes.frame.h, &sizes.frame.w}[3 - space_.size() + space_.find(letter)];
}

Sizes Axes::gather(const std::int64_t* numbers) const {
  if (numbers == nullptr) fail<InputError>("The shape of the {} array is NULL.", title_);
  Sizes sizes;
  for (std::size_t i = 0; i < letters_.size(); ++i) along(letters_[i], sizes) = numbers[i];
  return sizes;
}

void Axes::scatter(Sizes sizes, std::int64_t* numbers) const {
  if (numbers == nullptr) fail<InputError>("The shape of the {} array is NULL.", title_);
  for (const char letter : {'n', 't', 'c'}) {
    require(along(letter, sizes) <= 1 || letters_.find(letter) != std::string::npos,
            "The {} array has the axes '{}', but needs an axis {} of {} too.", title_, letters_, letter,
            along(letter, sizes));
  }
  for (std::size_t i = 0; i < letters_.size(); ++i) numbers[i] = along(letters_[i], sizes);
}

Sizes Axes::sizes_of(const std::int64_t* shape) const {
  const Sizes sizes = gather(shape);
  double values = 1;
  for (std::size_t i = 0; i < letters_.size(); ++i) {
    require(shape[i] >= (letters_[i] == 'n' ? 0 : 1), "The {} array cannot have the shape {}. Only n may be 0.", title_,
            describe(sizes));
    values *= std::max(static_cast<double>(shape[i]), 1.0);
  }
  require(values <= io::limits::array_values, "The {} array has the shape {}, which is past the limit of 2^50 values.",
          title_, describe(sizes));
  return sizes;
}

void Axes::require_shape(const Sizes& given, const Sizes& needed) const {
  if (given == needed) return;
  Numbers unused{};
  scatter(needed, unused.data());  // names an axis that is missing
  require(given.frame.n == needed.frame.n, "The {} array has {} samples, but the other has {}.", title_, given.frame.n,
          needed.frame.n);
  fail<InputError>("The {} array has the shape {}, but the model needs {}.", title_, describe(given), describe(needed));
}

std::string Axes::describe(const Sizes& sizes) const {
  Sizes copy = sizes;
  std::vector<std::string> parts;
  for (const char letter : letters_) parts.push_back(fmt::format("{}={}", letter, along(letter, copy)));
  return fmt::format("({})", fmt::join(parts, ", "));
}

Array::Array(const std::string& title, const whorl_array* array, const std::string& space)
    : axes(title, present(array, title).axes, space),
      data(array->data),
      is_double(array->type == WHORL_DOUBLE),
      sizes(axes.sizes_of(array->shape)) {
  require(is_double || array->type == WHORL_FLOAT, "The {} array has the type {}, not WHORL_FLOAT or WHORL_DOUBLE.",
          title, array->type);
  require(array->order == WHORL_C_ORDER || array->order == WHORL_FORTRAN_ORDER,
          "The {} array has the order {}, not WHORL_C_ORDER or WHORL_FORTRAN_ORDER.", title, array->order);
  if (sizes.frame.n == 0) return;
  require(data != nullptr, "The data of the {} array is NULL.", title);
  require(reinterpret_cast<std::uintptr_t>(data) % array->type == 0,
          "The data of the {} array is not aligned to its values of {} bytes.", title, array->type);

  const std::size_t rank = axes.letters().size();
  const bool is_dense = std::all_of(array->strides, array->strides + rank, [](Index stride) { return stride == 0; });
  if (!is_dense) require_apart(*array, rank, title);
  strides = axes.gather(is_dense ? dense_strides(*array, rank).data() : array->strides);
}

void* Array::frame_data(Index frame) const {
  return static_cast<std::byte*>(data) + frame * strides.frames * (is_double ? sizeof(double) : sizeof(float));
}

}  // namespace whorl::capi
