// The interface through which an array's values are read, wherever they are stored.
#pragma once

#include <whorl/io/support/hyperslab.h>
#include <whorl/io/support/stored_type.h>

#include <variant>

namespace whorl::io::detail {

/// The destination for a hyperslab's values, in row-major order. StoredValues are of the array's own type.
using Values = std::variant<float*, double*, StoredValue*>;

/// An array that is ready to be read. Any number of threads may read it at once.
class OpenArray {
 public:
  virtual ~OpenArray() = default;

  /// Reads the stored values, without applying fill values, scale or offset.
  virtual void read(const Hyperslab& slab, const Values& values) const = 0;
};

}  // namespace whorl::io::detail
