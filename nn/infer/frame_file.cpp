#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/nn/infer/frame_file.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace whorl::nn {
namespace {

/// Moves a box between a dense array and a frame's file, with `pread` or `pwrite`.
template <class Byte, class Transfer>
void transfer_box(int descriptor, const Shape& frame, const io::Box& box, std::span<Byte> bytes,
                  const Transfer& transfer) {
  constexpr Index value_bytes = sizeof(float);
  const auto wrapped = [&](int axis, Index i) {
    const Index length = frame.space()[axis];
    return ((box.origin[axis] + i) % length + length) % length;
  };
  for (Index row = 0; row < box.size[0] * box.size[1]; ++row) {
    for (Index x = 0; x < box.size[2];) {
      const Index cells = std::min(box.size[2] - x, frame.w - wrapped(2, x));
      Index at =
          frame.offset(0, wrapped(0, row / box.size[1]), wrapped(1, row % box.size[1]), wrapped(2, x)) * value_bytes;
      for (const Index end = at + cells * frame.c * value_bytes; at < end;) {
        const Index count = transfer(descriptor, bytes.data(), end - at, at);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) fail("A rollout's temporary file failed: {}.", std::generic_category().message(errno));
        bytes = bytes.subspan(count);
        at += count;
      }
      x += cells;
    }
  }
}

}  // namespace

FrameFile::FrameFile(const Shape& shape) : shape_(shape) {
  const auto bytes = static_cast<off_t>(shape.size() * sizeof(float));
  std::error_code no_folder;
  std::string name = std::filesystem::temp_directory_path(no_folder) / "whorl-frame-XXXXXX";
  int error = no_folder.value();
  if (error == 0) {
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    error = descriptor_ < 0 || unlink(name.c_str()) != 0 ? errno : posix_fallocate(descriptor_, 0, bytes);
  }
  if (error == 0) return;
  if (descriptor_ >= 0) close(descriptor_);
  fail(
      "A rollout of fields this large keeps its latest frames in temporary files of {} each, and cannot make one: {}. "
      "Set TMPDIR to a folder with room.",
      host::format_bytes(bytes), std::generic_category().message(error));
}

FrameFile::~FrameFile() { close(descriptor_); }

void FrameFile::write(const io::Box& box, std::span<const float> values) const {
  transfer_box(descriptor_, shape_, box, std::as_bytes(values), pwrite);
}

Tensor FrameFile::read(const io::Box& box) const {
  const Tensor values = Tensor::empty(shape_.with_space(box.size));
  transfer_box(descriptor_, shape_, box, std::as_writable_bytes(std::span(values.data(), values.size())), pread);
  return values;
}

}  // namespace whorl::nn
