#include <fmt/ranges.h>
#include <toml++/toml.h>
#include <whorl/apps/les/episode.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>

#include <algorithm>
#include <cmath>

namespace whorl::les {
namespace {

class Keys {
 public:
  explicit Keys(const std::string& path) : path_(path) {
    std::error_code unreadable;  // reading says why
    require(std::filesystem::file_size(path, unreadable) < 1 << 20 || unreadable,
            "{} is too large for a parameter file, which comes before the start state.", path);
    try {
      table_ = toml::parse(io::read_text(path), path);
    } catch (const toml::parse_error& error) {
      fail<InputError>("{}, line {}: {}. A parameter file is TOML in UTF-8.", path, error.source().begin.line,
                       error.description());
    }
  }

  template <class Number>
  void read(const std::string& name, Number& target, double least, double most) {
    known_.push_back(name);
    const toml::node* node = table_.get(name);
    if (node == nullptr) return;
    const double value = node->is_number() ? node->value_or(-1.0) : -1;
    require(value >= least && value <= most && (std::floating_point<Number> || value == std::round(value)),
            "{}, line {}: {} must be a {}number from {} to {}.", path_, node->source().begin.line, name,
            std::integral<Number> ? "whole " : "", least, most);
    target = static_cast<Number>(value);
  }

  void refuse_others() const {
    for (const auto& [key, node] : table_) {
      require(std::ranges::count(known_, key.str()) > 0, "{}, line {}: {} is not a key. There are {}.", path_,
              key.source().begin.line, key.str(), fmt::join(known_, ", "));
    }
  }

 private:
  std::string path_;
  toml::table table_;
  std::vector<std::string> known_;
};

}  // namespace

Index Parameters::elements_along_axis() const { return std::lround(std::cbrt(elements)); }

Parameters Parameters::read(const std::string& path) {
  Parameters given;
  Keys keys(path);
  Index version = 1;
  keys.read("format-version", version, 1, 1);
  keys.read("size", given.size, 8, 4096);
  keys.read("elements", given.elements, 1, 1 << 18);
  keys.read("points", given.points, 4, 16);
  keys.read("high-pass", given.high_pass, 0, 4096);
  keys.read("viscosity", given.viscosity, 0, 1e3);
  given.later_viscosity = given.viscosity;
  keys.read("later-viscosity", given.later_viscosity, 0, 1e3);
  keys.read("energy", given.energy, 0, 1e6);
  keys.read("actions", given.actions, 1, 1e4);
  keys.read("interval", given.interval, 1e-9, 1e6);
  keys.read("cfl", given.cfl, 1e-3, 10);
  keys.read("threads", given.threads, 1, 1024);
  keys.refuse_others();

  const Index along = given.elements_along_axis();
  require(along * along * along == given.elements,
          "{}: elements counts them all, so it must be a cube such as 64, not {}.", path, given.elements);
  require(given.size % 2 == 0 && given.size % along == 0,
          "{}: size must be even, and a multiple of the {} elements along an axis, not {}.", path, along, given.size);
  require(given.points % 2 == 0, "{}: points must be even, not {}.", path, given.points);
  const double memory = Solver::bytes_needed(given.size) + Solver::bytes_needed(along * given.points);
  require(memory <= static_cast<double>(host::available_memory()),
          "{}: these grids need {} of memory, and {} is available.", path,
          host::format_bytes(static_cast<std::size_t>(memory)), host::format_bytes(host::available_memory()));
  return given;
}

}  // namespace whorl::les
