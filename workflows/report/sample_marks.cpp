#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/workers.h>
#include <whorl/workflows/report/sample_marks.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/words.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::workflows {
namespace {

constexpr int marks_version = 2;
constexpr Index most_marks = 100'000;

/// Returns the hash of one row of the sample. Rows that are constant in each channel, as in a wall or a mask, could
/// belong to any sample, so a few are tried, and the mark is empty if all are so.
template <class Hash>
std::string mark_of(const io::Dataset& data, Index sample) {
  const Extent size = data.extent(sample);
  std::vector<float> values(size[2] * data.channels().size());
  for (const Index eighths : {4, 2, 6, 1, 3, 5, 7}) {
    const io::Box row{{size[0] * eighths / 8, size[1] * eighths / 8, 0}, {1, 1, size[2]}};
    data.read(sample, row, {}, values.data(), io::Order::channels_first);
    const auto differs = [](float a, float b) { return std::abs(a - b) > 0; };
    if (std::transform_reduce(values.begin() + 1, values.end(), values.begin(), Index{0}, std::plus(), differs) <
        std::ssize(data.channels()))
      continue;
    Hash hash;
    hash.add(values);
    return fmt::format("{:016x}", hash.value());
  }
  return {};
}

Words marks_of(const io::Dataset& data, int version) {
  const Index count = std::min(data.size(), most_marks);
  Words marks(count);
  ProgressMeter meter("Comparing samples", count);
  io::detail::parallel_for(count, [&](Index i) {
    const Index sample = count < data.size() ? io::stratified_sample(data.size(), i, count) : i;
    try {
      marks[i] = version == 1 ? mark_of<io::Hash>(data, sample) : mark_of<io::Checksum>(data, sample);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): whatever uses the sample says what is wrong with it
    }
    meter.advance();
  });
  data.require_unchanged();
  std::erase(marks, "");
  return marks;
}

std::string checksum_of_marks(const Words& marks) {
  io::Checksum sum;
  for (const std::string& mark : marks) sum.add(mark);
  return sum.hex();
}

}  // namespace

void write_marks(const std::filesystem::path& file, const io::Dataset& training) {
  const Words marks = marks_of(training, marks_version);
  io::write_atomically(
      file, to_text(Json{{"format_version", marks_version}, {"checksum", checksum_of_marks(marks)}, {"marks", marks}}));
}

bool has_marked_sample(const std::filesystem::path& file, const io::Dataset& data) {
  int version = 0;
  Words known;
  bool is_intact = false;
  try {
    const Json json = Json::parse(io::read_text(file));
    version = json.at("format_version");
    require(version <= marks_version, "{} has a format that this Whorl does not know. Use a newer Whorl.",
            file.string());
    json.at("marks").get_to(known);
    is_intact = version == 1 ? !json.contains("checksum")
                             : version == marks_version && json.at("checksum") == checksum_of_marks(known);
  } catch (const Json::exception&) {
    is_intact = false;
  }
  require(is_intact, "{} is damaged. Delete it, and the report makes it again from the training data.", file.string());
  std::ranges::sort(known);
  return std::ranges::any_of(marks_of(data, version),
                             [&](const std::string& mark) { return std::ranges::binary_search(known, mark); });
}

}  // namespace whorl::workflows
