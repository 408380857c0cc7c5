#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/random.h>
#include <whorl/workflows/options/toml_reader.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/search/space.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

void read_range(Dimension& dimension, const toml::array& ends, const std::string& place) {
  require(ends.size() == 2 && ends[0].is_number() && ends[1].is_number(), "{} needs two numbers, as in [1e-4, 1e-2].",
          place);
  dimension.low = ends[0].value_or(0.0);
  dimension.high = ends[1].value_or(0.0);
  require(dimension.low < dimension.high && std::isfinite(dimension.high - dimension.low),
          "{} needs a finite range, with its lower end first.", place);
  require(!dimension.is_logarithmic || dimension.low > 0, "{} needs positive ends, since it is log-uniform.", place);
}

Dimension read_dimension(const OptionKey& key, const toml::node& value) {
  require(key.option->is_searchable,
          "{} must be the same for all trials, or they could not be compared. Move it above [space].", key.place);
  std::string kind = "choices";
  const toml::array* list = value.as_array();
  if (const toml::table* table = value.as_table(); table != nullptr && table->size() == 1) {
    kind = OptionKey::name_of(table->cbegin()->first);
    list = table->cbegin()->second.as_array();
  }
  require(
      list != nullptr && !list->empty() && (kind == "choices" || kind == "uniform" || kind == "log-uniform"),
      "{} must be a list of choices, {{ uniform = [low, high] }} or {{ log-uniform = [low, high] }}. Fixed settings "
      "stand above [space].",
      key.place);

  Dimension dimension{
      .name = key.option->name, .is_logarithmic = kind == "log-uniform", .is_whole = key.option->is_whole};
  if (kind != "choices") read_range(dimension, *list, key.place);
  for (const toml::node& item : *list) {
    const Words words = key.words_of(item);
    try {
      key.option->set(words);
    } catch (const InputError& error) {
      fail<InputError>("{} {}.", key.place, error.what());
    }
    if (kind == "choices") dimension.choices.push_back(words);
  }
  return dimension;
}

}  // namespace

Words Dimension::draw(Index seed, Index trial) const {
  const Random random = Random(seed).fork("search").fork(name);
  if (!choices.empty()) return choices[random.below(trial, std::ssize(choices))];
  const double end = is_whole ? high + 1 : high;
  const double share = random.uniform(trial);
  const double value = is_logarithmic ? low * std::pow(end / low, share) : std::lerp(low, end, share);
  if (is_whole) return {fmt::format("{:.0f}", std::clamp(std::floor(value), low, high))};
  // Few digits are easier to read, and a thousandth of the range is fine enough.
  const double scale = is_logarithmic ? std::min(value, high - low) : high - low;
  const double decimals = std::pow(10, 3 - std::floor(std::log10(scale)));
  return {fmt::format("{:.12g}", std::clamp(std::round(value * decimals) / decimals, low, high))};
}

std::string Dimension::describe() const {
  return choices.empty() ? fmt::format("{} from {} to {}{}", name, low, high, is_logarithmic ? ", log-uniform" : "")
                         : fmt::format("{} among {}", name, choices);
}

Space Space::read(const std::string& path, Index seed) {
  const toml::table file = path.empty() ? toml::table() : parse_toml(path);
  const toml::table* table = file["space"].as_table();
  require(table != nullptr && !table->empty(),
          "whorl tune needs a case file that ends with the settings to search, as in:\n  [space]\n"
          "  lr = {{ log-uniform = [1e-4, 1e-2] }}\n  batch = [2, 4, 8]");
  TrainOptions scratch;
  const Usage usage = recorded_usage(scratch);
  Space space{.seed = seed};
  for (const auto& [key, value] : *table) {
    const OptionKey known(key, path, usage);
    require(std::ranges::count(space.dimensions, known.option->name, &Dimension::name) == 0, "{} is given twice.",
            known.place);
    space.dimensions.push_back(read_dimension(known, value));
  }
  return space;
}

void Space::require_unset_in(TrainOptions shared) const {
  TrainOptions untouched{.online = shared.online};
  const Usage given = recorded_usage(shared);
  const Usage usual = recorded_usage(untouched);
  const std::vector<const Option*> defaults = usual.options();
  for (std::size_t i = 0; const Option* option : given.options()) {
    const bool is_set = option->get() != defaults[i++]->get();
    // The shared seed decides the draws, so it may be searched as well.
    require(!is_set || option->name == "seed" || std::ranges::count(dimensions, option->name, &Dimension::name) == 0,
            "{} is in [space], but is also fixed at {}. Leave one of them out.", option->name,
            to_string(option->get()));
  }
}

TrainOptions Space::options_of(Index trial, TrainOptions shared) const {
  const Usage usage = recorded_usage(shared);
  for (const Option* option : usage.options()) {
    const auto drawn = std::ranges::find(dimensions, option->name, &Dimension::name);
    if (drawn != dimensions.end()) option->set(drawn->draw(seed, trial));
  }
  return shared;
}

}  // namespace whorl::workflows
