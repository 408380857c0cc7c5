// Fields that are read or written a piece of a row at a time, so that work can be done on the way, while it is in
// cache.
#pragma once

#include <whorl/core/shard.h>

namespace whorl::kernels::cpu {

/// Neighbouring cells along x, with all their channels.
struct Row {
  Index sample;
  Index z;
  Index y;
  Range cells;

  Index offset_in(const Shape& field) const { return field.offset(sample, z, y, cells.first); }
};

/// Buffers of rows are this many floats longer than their values, so that the last vector or panel need not be cut
/// short.
constexpr Index slack = 48;

class Source {
 public:
  virtual ~Source() = default;
  /// May overwrite the slack after the values.
  virtual void read(const Row& row, float* values, int worker) const = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;
  /// May change the values, but nothing after them. Sums are kept by share: see parallel.h.
  virtual void write(const Row& row, float* values, int share) = 0;
  /// After the last row.
  virtual void close() {}
};

/// Moves a whole field from one to the other, on all threads.
void pour(const Shape& field, const Source& source, Sink& sink);

}  // namespace whorl::kernels::cpu
