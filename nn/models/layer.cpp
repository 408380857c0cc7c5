#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/layer.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

namespace whorl::nn {
namespace {

constexpr std::array kind_names{"conv",     "conv-transpose", "upsample",   "upsample-linear",
                                "max-pool", "average-pool",   "batch-norm", "group-norm",
                                "keep",     "join",           "add",        "latent"};
constexpr std::array activation_names{"relu", "leaky-relu", "silu", "tanh", "sigmoid"};

std::optional<Activation> activation_named(const std::string& word) {
  const auto* const found = std::ranges::find(activation_names, word);
  if (found == activation_names.end()) return std::nullopt;
  return Activation{.kind = static_cast<Activation::Kind>(found - activation_names.begin())};
}

Index whole_number(std::string_view word, std::string_view what, Index most) {
  Index number = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  require(error == std::errc() && stop == word.data() + word.size() && number >= 1 && number <= most,
          "needs {} from 1 to {}, not '{}'", what, most, word);
  return number;
}

}  // namespace

Layer Layer::from(const std::string& text) {
  std::istringstream words(text);
  std::string name;
  words >> name;
  const auto* const known = std::ranges::find(kind_names, name);
  Layer layer{.kind = static_cast<Kind>(known - kind_names.begin()),
              .activation = activation_named(name).value_or(Activation())};
  require(known != kind_names.end() || activation_named(name), "is no kind of layer. Choose from {}, {}",
          fmt::join(kind_names, ", "), fmt::join(activation_names, ", "));
  const bool resizes = layer.grows() || layer.kind == Kind::max_pool || layer.kind == Kind::average_pool;
  if (resizes) layer.stride = 2;
  if (layer.convolves()) {
    std::string channels;
    words >> channels;
    if (channels != "out") layer.channels = whole_number(channels, "out or a number of channels", 4096);
  }

  std::optional<Index> kernel;
  for (std::string word; words >> word;) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("kernel=") && layer.convolves()) {
      kernel = whole_number(value, "a kernel", 31);
    } else if (word.starts_with("stride=") && (layer.convolves() || resizes)) {
      layer.stride = whole_number(value, "a stride", 16);
    } else if (word.starts_with("groups=") && layer.kind == Kind::group_norm) {
      layer.groups = whole_number(value, "groups", 4096);
    } else {
      const std::optional<Activation> activation = activation_named(word);
      require(activation && layer.convolves() && layer.activation == Activation(),
              "cannot take '{}'. Write a layer as in 'conv 32 kernel=3 stride=2 silu'", word);
      layer.activation = activation.value_or(Activation());
    }
  }
  layer.kernel = kernel.value_or(layer.grows() ? 2 * layer.stride : std::max<Index>(3, layer.stride));
  require(layer.kernel >= layer.stride, "would skip cells, since its kernel is shorter than its stride");
  return layer;
}

}  // namespace whorl::nn
