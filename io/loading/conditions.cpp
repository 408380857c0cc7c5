#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/loading/neighbours.h>
#include <whorl/io/loading/targets.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/support/checksum.h>

#include <cmath>

namespace whorl::io::detail {
namespace {

/// Whether the space axes, and the axes that count samples, are each in the block's order.
bool is_in_order(std::string letters, const Block& block) {
  std::erase(letters, 'c');
  const auto is_space = [](char letter) { return role_of(letter) == Role::space; };
  std::ranges::stable_partition(letters, is_space);
  std::string own = block.letters;
  std::erase_if(own, [&](char letter) { return letters.find(letter) == std::string::npos; });
  std::ranges::stable_partition(own, is_space);
  return letters == own;
}

/// Returns a letter for each of the array's axes. One that does not name them has the block's axes, perhaps without
/// some that count samples or components, or with components before or after the space axes.
std::string letters_of(const Array& array, const Block& block, const Indices& stored) {
  const auto fits = [&](const std::string& letters) {
    if (letters.size() != array.shape.size()) return false;
    for (std::size_t axis = 0; axis < letters.size(); ++axis) {
      const std::size_t letter = block.letters.find(letters[axis]);
      const Role role = role_of(letters[axis]);
      const bool repeats = role == Role::sample && array.shape[axis] == 1;
      if (role != Role::channel && (letter == std::string::npos || (array.shape[axis] != stored[letter] && !repeats)))
        return false;
    }
    return true;
  };
  if (describes_itself(array) && !array.has_guessed_axes && fits(array.axes)) {
    require(is_in_order(array.axes, block),
            "{} has the axes {}, but the fields have {}. Store each of {} in their order.", array.title(), array.axes,
            block.letters, "inputs"_option);
    return array.axes;
  }
  std::vector<std::string> candidates;
  for (const std::string_view lacking : {"", "c", "t", "ct", "n", "cn", "nt", "cnt"}) {
    std::erase_if(candidates.emplace_back(block.letters),
                  [&](char letter) { return lacking.find(letter) != std::string::npos; });
  }
  for (std::string letters : std::vector(candidates)) {
    if (letters.find('c') != std::string::npos) continue;
    candidates.push_back(letters + 'c');
    candidates.push_back(letters.insert(letters.find_first_of("xyz"), 1, 'c'));
  }
  if (const auto found = std::ranges::find_if(candidates, fits); found != candidates.end()) return *found;
  fail<InputError>(
      "{} has the shape {}, but {} has {}, with the axes {}. Each of {} needs that shape, with or without "
      "the axes t, n and c.",
      array.title(), format_shape(array.shape), block.array().title(), format_shape(block.array().shape), block.letters,
      "inputs"_option);
}

/// Selects of an array what the block selects of its own fields, and all its components.
Field field_like(const Array& array, const Block& block) {
  require(array.defect.empty(), "{} cannot be read: {}", array.title(), array.defect);
  Indices stored(block.letters.size(), 1);
  Hyperslab selected(block.letters.size(), {.count = 1});
  for (const Field& field : block.fields) {
    require(field.array.title() != array.title(), "{} is among both {} and {}. A model predicts only the first.",
            array.title(), "fields"_option, "inputs"_option);
    for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
      if (const int letter = field.axes[axis].letter; letter != no_letter)
        std::tie(stored[letter], selected[letter]) = std::pair(field.array.shape[axis], field.axes[axis].steps);
    }
  }
  const std::string letters = letters_of(array, block, stored);
  Field field{.array = array};
  for (std::size_t axis = 0; axis < letters.size(); ++axis) {
    const Role role = role_of(letters[axis]);
    // A letter may occur twice, as n does for the planes of several snapshots.
    std::size_t letter = block.letters.find(letters[axis]);
    for (auto earlier = std::ranges::count(letters.substr(0, axis), letters[axis]); earlier > 0; --earlier)
      letter = block.letters.find(letters[axis], letter + 1);
    if (role == Role::channel) {
      field.axes.push_back({.role = role, .letter = 0, .steps = {.count = array.shape[axis]}});
    } else if (role == Role::sample && array.shape[axis] == 1) {
      field.axes.push_back({.role = role, .letter = no_letter, .steps = {.count = 1}});
    } else {
      field.axes.push_back({.role = role, .letter = static_cast<int>(letter), .steps = selected.at(letter)});
    }
  }
  return field;
}

}  // namespace

std::vector<double> parameter_values(const Dataset& data, const std::string& name) {
  const Targets table(data, {name}, Targets::Use::parameters);
  std::vector<double> values(data.size());
  for (Index sample = 0; sample < data.size(); ++sample) values[sample] = table.of(sample).front();
  return values;
}

std::vector<double> parameter_values(const Dataset& data, const Parameter& parameter) {
  return parameter.value ? std::vector(data.size(), *parameter.value) : parameter_values(data, parameter.name);
}

Dataset fields_beside(const Dataset& data, const std::vector<std::string>& fields) {
  const Dataset whole = data.whole();
  std::vector<Block> blocks(whole.blocks().begin(), whole.blocks().end());
  std::optional<Neighbours> file;
  for (Block& block : blocks) {
    if (!file || file->path() != block.array().file) file.emplace(block.array(), "inputs"_option);
    std::vector<Field> others;
    Index channels = 0;
    for (const std::string& name : fields) {
      require(std::ranges::count(fields, name) == 1, "{} names {} twice.", "inputs"_option, name);
      Field& field = others.emplace_back(field_like(file->nearest(block.array(), name), block));
      field.first_channel = std::exchange(channels, channels + field.components());
    }
    block.fields = std::move(others);
    block.channels = channels;
    block.require_like(blocks.front());
  }
  return data.with_fields(fields, std::move(blocks));
}

Conditions::Conditions(const Dataset& data, Conditioning conditioning) : conditioning_(std::move(conditioning)) {
  for (const Parameter& parameter : conditioning_.parameters) values_.push_back(parameter_values(data, parameter));
  if (conditioning_.input_fields.empty()) return;
  const std::vector<std::string>& found = inputs_.emplace(fields_beside(data, conditioning_.input_fields)).channels();
  require(found.size() == conditioning_.inputs.size(), "{} has the inputs {}, but the model takes {}.", data.file_of(0),
          fmt::join(found, ", "), fmt::join(conditioning_.inputs, ", "));
}

std::vector<float> Conditions::normalized_parameters(Index sample) const {
  std::vector<float> numbers(values_.size());
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = conditioning_.parameters[i].normalized(values_[i][sample]);
  return numbers;
}

std::string Conditions::fingerprint() const {
  Checksum sum;
  for (const std::vector<double>& values : values_) sum.add(std::as_bytes(std::span(values)));
  if (inputs_) sum.add(inputs_->fingerprint());
  return conditioning_.channels() > 0 ? sum.hex() : "";
}

std::string Conditions::difference(Index sample, Index other) const {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i][sample] != values_[i][other]) return conditioning_.parameters[i].name;
  }
  std::string name;
  if (!inputs_ || sample == other) return name;
  const std::vector<std::string>& names = conditioning_.inputs;
  for_each_piece({.size = inputs_->extent(sample)}, 1 << 18, [&](const Box& box) {
    const auto differs = [](double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); };
    const std::vector<double> ours = inputs_->read_as_stored(sample, box);
    const std::vector<double> theirs = inputs_->read_as_stored(other, box);
    for (std::size_t i = 0; i < ours.size() && name.empty(); ++i) {
      if (differs(ours[i], theirs[i])) name = names[i % names.size()];
    }
  });
  return name;
}

}  // namespace whorl::io::detail
