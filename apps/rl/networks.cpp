#include <whorl/apps/rl/networks.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/layout.h>

#include <algorithm>
#include <cmath>

namespace whorl::rl {
namespace {

using Kind = nn::Activation::Kind;

/// A convolution and its activation, in one kernel.
class Layer : public nn::Conv {
 public:
  Layer(Index inputs, Index outputs, const nn::ConvOptions& options, nn::Activation activation)
      : Conv(inputs, outputs, options), activation_(activation) {}

  Tensor forward(const Tensor& x) override { return between({}, x, {.activation = activation_}).values; }

 private:
  nn::Activation activation_;
};

/// He's initialisation gain, which keeps a signal's variance through a ReLU.
constexpr float gain = std::numbers::sqrt2_v<float>;

/// Appends convolutions that reduce an element's velocity to one number, which starts near 0 before its activation.
void append_stack(nn::Sequential& network, Index points, Kind last) {
  network.append(Layer(3, 8, {.dimensions = 3, .gain = gain}, {Kind::relu}));
  Index channels = 8;
  for (Index size = points, next = 8; size > 2; size -= 2, next = std::max<Index>(next / 2, 2)) {
    network.append(Layer(channels, next, {.dimensions = 3, .padding = nn::Padding{}, .gain = gain}, {Kind::relu}));
    channels = next;
  }
  network.append(
      Layer(channels, 1, {.dimensions = 3, .kernel = cube(3, 2), .padding = nn::Padding{}, .gain = 0.1F}, {last}));
}

Layer dense(Index inputs, Index outputs, nn::Activation activation) {
  return {inputs, outputs, {.dimensions = 1, .kernel = cube(1, 1)}, activation};
}

}  // namespace

std::vector<float> Mesh::reordered(const float* state) const {
  const Index cells = volume(cube(3, points));
  std::vector<float> values(state_size());
  for (Index cell = 0; cell < cells; ++cell) {
    for (Index variable = 0; variable < 3; ++variable) {
      const float* row = state + (variable * cells + cell) * elements;
      for (Index element = 0; element < elements; ++element)
        values[(element * cells + cell) * 3 + variable] = row[element];
    }
  }
  return values;
}

Actor::Actor(Index points, double initial_cs) {
  append_stack(*this, points, Kind::sigmoid);
  nn::Variable& last_bias = *variables().back().second;
  last_bias.centre = static_cast<float>(std::log(initial_cs / (0.5 - initial_cs)));
}

Critic::Critic(const Mesh& mesh) {
  append_stack(*this, mesh.points, Kind::relu);
  append([elements = mesh.elements](const Tensor& x) {
    return nn::reshape(x, {.w = x.size() / elements, .c = elements});
  });
  append(dense(mesh.elements, 64, {Kind::relu}));
  append(dense(64, 16, {Kind::relu}));
  append(dense(16, 1, {}));
}

bool are_within(std::span<const float> values, float distance) {
  Index outside = 0;
  for (const float value : values) outside += std::abs(value) <= distance ? 0 : 1;
  return outside == 0;
}

double constant_of(float action) { return std::clamp(action / 2.0, 0.0, 0.5); }

}  // namespace whorl::rl
