#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/modules/stored_variable.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

std::vector<Index> stored_shape(const Variable& variable) {
  const Shape& shape = variable.shape;
  if (variable.stored_axes == 1) return {shape.size()};
  std::vector<Index> sizes{shape.n, shape.c};
  for (int axis = 5 - variable.stored_axes; axis < 3; ++axis) sizes.push_back(shape.space()[axis]);
  return sizes;
}

/// Where a file keeps the value that a tensor keeps at `index`.
Index stored_index(const Shape& shape, Index index) {
  const Index cells = volume(shape.space());
  const Index cell = index / shape.c;
  return (cell / cells * shape.c + index % shape.c) * cells + cell % cells;
}

}  // namespace

io::StoredTensor to_stored(const Variable& variable) {
  require(variable.value.defined(), "A model must be initialised before it is saved.");
  const std::vector<float> values = variable.value.values();
  io::StoredTensor stored{.shape = stored_shape(variable), .values = values};
  for (Index i = 0; i < std::ssize(values); ++i) stored.values[stored_index(variable.shape, i)] = values[i];
  return stored;
}

void assign_stored(const Variable& variable, const io::TensorFile& file, const std::string& name,
                   const std::string& source) {
  require(variable.value.defined(), "A model must be initialised before weights are loaded into it.");
  const auto found = file.tensors.find(name);
  require(found != file.tensors.end(), "{} has no tensor '{}'. Is it for another model?", source, name);
  const io::StoredTensor& stored = found->second;
  require(stored.shape == stored_shape(variable),
          "{}: '{}' has the shape ({}), but the model needs ({}). Is it for other channels or settings?", source, name,
          fmt::join(stored.shape, ", "), fmt::join(stored_shape(variable), ", "));
  require(std::ranges::all_of(stored.values, [](float value) { return std::isfinite(value); }),
          "{}: '{}' holds NaN or infinity.", source, name);

  std::vector<float> values(stored.values.size());
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = stored.values[stored_index(variable.shape, i)];
  variable.assign(values);
}

}  // namespace whorl::nn
