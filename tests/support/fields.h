#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/physics/fields.h>
#include <whorl/tests/support/hdf5_files.h>

namespace whorl::test {

struct Place {
  Index n;
  Index z;
  Index y;
  Index x;
  Index c;
};

template <class Value>
physics::Fields fields_of(const Shape& shape, const Value& value) {
  physics::Fields fields{.shape = shape};
  for (Index i = 0; i < shape.size(); ++i) {
    const Index cell = i / shape.c;
    const Place at{cell / volume(shape.space()), cell / shape.w / shape.h % shape.d, cell / shape.w % shape.h,
                   cell % shape.w, i % shape.c};
    fields.values.push_back(static_cast<float>(value(at)));
  }
  return fields;
}

/// Writes them as /velocity, with so many space axes.
inline io::Selection write_fields(const std::string& file, const physics::Fields& fields, int dimensions) {
  const Extent space = fields.shape.space();
  std::vector<Index> shape{fields.shape.n};
  shape.insert(shape.end(), space.end() - dimensions, space.end());
  shape.push_back(fields.shape.c);
  write_hdf5(file, "velocity", shape, {fields.values.begin(), fields.values.end()});
  return {.paths = {file}, .fields = {"velocity"}, .axes = "n" + std::string("zyx").substr(3 - dimensions) + "c"};
}

}  // namespace whorl::test
