// Keeping a frame of a rollout outside memory.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/io/support/box.h>

#include <span>

namespace whorl::nn {

/// One frame, channels last, in a temporary file. The file has no name, so it goes however the process ends.
class FrameFile {
 public:
  /// Reserves the frame's space in the folder that TMPDIR names, or throws an error that says so.
  explicit FrameFile(const Shape& shape);
  ~FrameFile();
  FrameFile(const FrameFile&) = delete;
  FrameFile& operator=(const FrameFile&) = delete;

  void write(const io::Box& box, std::span<const float> values) const;
  /// Returns a box on the host. A box that reaches past an edge wraps round it.
  Tensor read(const io::Box& box) const;

 private:
  Shape shape_;
  int descriptor_ = -1;
};

}  // namespace whorl::nn
