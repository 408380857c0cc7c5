// The destination of decoded fields.
#pragma once

#include <whorl/io/support/box.h>
#include <whorl/io/support/stored_type.h>

#include <span>

namespace whorl::io {

/// Takes boxes of samples in any order, each cell once, from one thread at a time. All values are channels last.
class FieldSink {
 public:
  virtual ~FieldSink() = default;

  /// Takes physical values, as a model gives them.
  virtual void write(Index sample, const Box& box, std::span<const float> values) = 0;

  /// Takes values as their source stored them. `types` has one entry for each channel.
  virtual void write_stored(Index sample, const Box& box, std::span<const StoredValue> values,
                            std::span<const StoredType> types) = 0;

  /// Finishes the output, once every sample has been written.
  virtual void commit() = 0;
};

}  // namespace whorl::io
