// What a raw binary file does not say of itself.
#pragma once

#include <whorl/core/shape.h>

#include <optional>
#include <string>
#include <vector>

namespace whorl::io {

struct RawLayout {
  std::vector<Index> shape;     ///< Of the array in each file. If it is empty, raw files are not read.
  std::string type;             ///< As NumPy writes it, such as ">f8". Default: "<f4".
  std::string order;            ///< "C" if the last axis varies fastest, which is the default, or "F".
  std::optional<Index> offset;  ///< The length of the header, in bytes.

  bool operator==(const RawLayout&) const = default;
};

}  // namespace whorl::io
