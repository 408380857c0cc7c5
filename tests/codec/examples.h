// Models and values that are the same on every machine, for the tests that pin the format.
#pragma once

#include <hwy/targets.h>
#include <whorl/io/support/stored_type.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/tests/support/expectations.h>

namespace whorl::codec {

/// From whole numbers alone, so that the same values are made everywhere.
inline float jumbled(Index i) { return static_cast<float>((i * i * 7 + i * 131) % 257 - 128) / 128; }

inline nn::TrainedModel poor_model(const nn::Architecture& architecture) {
  nn::TrainedModel model{.network = nn::Autoencoder::create(architecture),
                         .normalization = {.offset = {3, -1}, .scale = {2, 0.25}},
                         .channels = {"u", "v"}};
  model.network->initialize(Device::cpu());
  for (const auto& [name, variable] : model.network->variables()) {
    std::vector<float> values(variable->shape.size());
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = jumbled(i + std::ssize(name)) / 4;
    if (!variable->learned) std::ranges::fill(values, name.ends_with("step") ? 4 : 1.5);
    variable->assign(values);
  }
  return model;
}

inline std::vector<float> latent_for(const nn::Architecture& architecture, const Extent& field) {
  std::vector<float> latent(architecture.latent_shape(Shape::of(1, field, 1)).size());
  for (Index i = 0; i < std::ssize(latent); ++i) latent[i] = 3 * jumbled(i);
  return latent;
}

inline void expect_on_each_instruction_set(const std::function<std::uint64_t()>& hash, std::uint64_t expected) {
  for (const auto instruction_set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    EXPECT_EQ(hash(), expected) << hwy::TargetName(instruction_set);
  }
  hwy::SetSupportedTargetsForTest(0);
}

using Kind = io::StoredType::Kind;

inline const std::vector<io::StoredType> all_types{
    {.bytes = 2},
    {.bytes = 4},
    {.bytes = 8},
    {.kind = Kind::signed_integer, .bytes = 1},
    {.kind = Kind::signed_integer, .bytes = 2},
    {.kind = Kind::signed_integer, .bytes = 4},
    {.kind = Kind::signed_integer, .bytes = 8},
    {.kind = Kind::unsigned_integer, .bytes = 1},
    {.kind = Kind::unsigned_integer, .bytes = 2},
    {.kind = Kind::unsigned_integer, .bytes = 4},
    {.kind = Kind::unsigned_integer, .bytes = 8},
    {.kind = Kind::signed_integer, .bytes = 2, .scale = -0.013, .offset = 280},
    {.bytes = 4, .scale = 3, .offset = -1}};

}  // namespace whorl::codec
