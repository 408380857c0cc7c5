#include <whorl/apps/rl/start_states.h>
#include <whorl/core/check.h>

#include <charconv>
#include <filesystem>

namespace whorl::rl {

StartState::StartState(const std::string& name) : file(name) {
  const std::size_t colon = name.rfind(':');
  std::error_code absent;
  if (colon == std::string::npos || std::filesystem::exists(name, absent)) return;
  Index number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, number);
  if (error != std::errc() || stop != end || number < 0) return;
  file.resize(colon);
  sample = number;
}

io::Dataset StartState::open() const {
  // whorl-les refuses a flow that is not divergence-free, so a wrong guess at the axes cannot go unnoticed.
  for (const char* axes : {"", "tzyx", "zyx"}) {
    try {
      return io::Dataset({.paths = {file}, .fields = {"u", "v", "w"}, .axes = axes});
    } catch (const InputError&) {
      continue;
    }
  }
  return io::Dataset({.paths = {file}});
}

std::vector<std::string> StartState::each() const {
  Index count = 0;
  try {
    count = open().size();
  } catch (const InputError&) {
    return {name()};
  }
  require(sample.value_or(0) < count, "There is no start state {}: the file has {}, counted from 0.", name(), count);
  if (count == 1) return {file};
  if (sample) return {name()};
  std::vector<std::string> names(count);
  for (Index i = 0; i < count; ++i) names[i] = fmt::format("{}:{}", file, i);
  return names;
}

std::string StartState::name() const { return sample ? fmt::format("{}:{}", file, *sample) : file; }

}  // namespace whorl::rl
