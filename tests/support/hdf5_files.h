#pragma once

#include <whorl/core/shape.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace whorl::test {

enum class StoredType : std::uint8_t { float32, float64, big_endian_float32, int16, int64 };

struct Storage {
  StoredType type = StoredType::float32;
  std::string axes;          ///< Becomes the attribute `axes`.
  std::vector<Index> chunk;  ///< Turns on gzip, in chunks of this shape.
};

/// Adds a data set such as "run1/u" to a file, making folders, the file and groups as needed.
void write_hdf5(const std::filesystem::path& path, const std::string& name, const std::vector<Index>& shape,
                const std::vector<double>& values, const Storage& storage = {});

/// `first`, `first + 1`, ...: enough values for the shape.
std::vector<double> counting(const std::vector<Index>& shape, double first = 0);

}  // namespace whorl::test
