#include <whorl/core/check.h>
#include <whorl/io/online/sample_table.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/train/held_out_samples.h>

#include <algorithm>
#include <cstring>

namespace whorl::workflows {

HeldOutSamples::HeldOutSamples(std::span<const io::Sample> samples, Index kept, const io::SampleShape& shape)
    : samples_(samples.begin() + kept, samples.end()), shape_(shape) {
  recur_ = std::ranges::any_of(samples.first(kept), [&](const io::Sample& sample) { return excludes(sample); });
}

HeldOutSamples HeldOutSamples::read(const std::filesystem::path& file, const dist::Group& group) {
  if (!group.broadcast(std::filesystem::exists(file))) return {};
  std::string bytes;
  group.on_root([&] { bytes = io::read_text(file); });
  io::TensorFile stored = io::parse_safetensors(group.broadcast(std::move(bytes)), file);
  const io::StoredTensor& all = stored.tensors["samples"];
  require(all.shape.size() == 5 && !all.values.empty(), "{} holds no samples.", file.string());
  HeldOutSamples held_out;
  held_out.shape_ = {.extent = {all.shape[2], all.shape[3], all.shape[4]}, .channels = all.shape[1]};
  held_out.recur_ = stored.metadata.contains("recur");
  const Index size = held_out.shape_.values();
  for (auto first = all.values.begin(); first != all.values.end(); first += size)
    held_out.samples_.push_back(std::make_shared<const std::vector<float>>(first, first + size));
  return held_out;
}

void HeldOutSamples::write(const std::filesystem::path& file) const {
  io::TensorFile stored;
  io::StoredTensor& all = stored.tensors["samples"];
  all.shape = {std::ssize(samples_), shape_.channels, shape_.extent[0], shape_.extent[1], shape_.extent[2]};
  for (const io::Sample& sample : samples_) all.values.insert(all.values.end(), sample->begin(), sample->end());
  if (recur_) stored.metadata["recur"] = "true";
  io::write_safetensors(file, stored);
}

io::Dataset HeldOutSamples::dataset(const io::Selection& reading) const {
  return io::SampleTable(samples_, shape_, reading).dataset();
}

bool HeldOutSamples::excludes(const io::Sample& sample) const {
  // Bytes are compared, since a masked cell is NaN, which equals nothing.
  const auto bytes = std::as_bytes(std::span(*sample));
  return !recur_ && std::ranges::any_of(samples_, [&](const io::Sample& own) {
    return own->size() == sample->size() && std::memcmp(own->data(), bytes.data(), bytes.size()) == 0;
  });
}

}  // namespace whorl::workflows
