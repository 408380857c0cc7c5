// Sources and sinks, through which kernels read and write a field one piece of a row at a time. Fused work is done on
// each piece while the piece is in cache.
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

/// Row buffers have this many spare floats at their end, so that the last vector or register block can be stored whole.
constexpr Index slack = 48;

class Source {
 public:
  virtual ~Source() = default;
  /// Writes the row to `values`, and may overwrite the slack after them.
  virtual void read(const Row& row, float* values, int worker) const = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;
  /// Consumes the row. May modify `values`, but not the slack. A sink keeps its partial sums by `task`, as
  /// GuidedSchedule explains.
  virtual void write(const Row& row, float* values, int task) = 0;
  /// Must be called after the last row.
  virtual void close() {}
};

/// Copies a whole field from the source to the sink, on all threads.
void copy_rows(const Shape& field, const Source& source, Sink& sink);

}  // namespace whorl::kernels::cpu
