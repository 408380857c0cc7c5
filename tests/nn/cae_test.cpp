#include <whorl/nn/models/pod_layers.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/fields.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

using test::Place;
using testing::FloatNear;
using testing::Pointwise;

Tensor shifted_noise(const Shape& shape, Index shift = 0) {
  const auto value = [&](Place at) {
    return Random(1).normal(shape.offset(at.n, at.z, at.y, (at.x + shift) % shape.w) + at.c);
  };
  return Tensor::from_values(shape, test::fields_of(shape, value).values);
}

std::unique_ptr<Autoencoder> made(const Shape& field, const DesignGoals& goals) {
  auto model = Autoencoder::create(design_autoencoder("cae", 2, field, goals));
  model->initialize(Device::cpu());
  return model;
}

TEST(Cae, StartsAsThePodOfItsData) {
  const test::TemporaryFolder folder;
  const Shape shape{30, 1, 16, 24, 2};
  const auto wave = [](Place at) {
    return std::sin(0.1 * static_cast<double>(13 * at.n + 7 * at.x + 3 * at.y + 9 * at.c));
  };
  const physics::Fields fields = test::fields_of(shape, wave);
  const io::Dataset data(test::write_fields(folder / "wave.h5", fields, 2));
  for (const DesignGoals& goals : {DesignGoals{.ratio = 4}, {.ratio = 16}, {.latent_size = 2}, {.latent_size = 40}}) {
    const auto model = made(shape, goals);
    model->start_from(data, {});
    EXPECT_THAT(model->forward(Tensor::from_values(shape, fields.values)).values(),
                Pointwise(FloatNear(0.02F), fields.values));
  }
}

TEST(Cae, GivesASampleTheSameResultInAnyBatch) {
  const Shape shape{3, 1, 9, 17, 2};
  const auto model = made(shape, {});
  const Tensor batch = shifted_noise(shape);
  std::fill_n(batch.data() + shape.offset(1, 0, 0, 0), 40, 1e6F);
  const std::vector<float> alone = model->forward(batch.alias(shape.with_samples(1))).values();
  EXPECT_THAT(model->forward(batch).alias(shape.with_samples(1)).values(), Pointwise(FloatNear(1e-6F), alone));
}

TEST(Cae, HasNoEdgeAlongAPeriodicAxis) {
  const Shape shape{1, 1, 12, 32, 2};
  const auto model = made(shape, {.periodic = {false, false, true}});
  const Index stride = model->architecture().stride[2];
  const Tensor wrapped = pad(model->forward(shifted_noise(shape)), {.after = {0, 0, stride}},
                             {Boundary::zero, Boundary::zero, Boundary::periodic});
  EXPECT_THAT(model->forward(shifted_noise(shape, stride)).values(),
              Pointwise(FloatNear(1e-6F), crop(wrapped, {0, 0, stride}, shape.space()).values()));
}

TEST(Cae, WithALatentSizeHasThatManyValuesAndOneSizeOfField) {
  const Shape shape{2, 1, 37, 50, 3};
  const auto model = made(shape, {.latent_size = 5});
  EXPECT_EQ(model->encode(shifted_noise(shape)).shape(), (Shape{.n = 2, .c = 5}));
  EXPECT_EQ(model->forward(shifted_noise(shape)).shape(), shape);
  EXPECT_DOUBLE_EQ(model->architecture().ratio(shape.space()), 37 * 50 * 3 / 5.0);
  EXPECT_THAT(test::error_of([&] { model->encode(shifted_noise({1, 1, 37, 49, 3})); }),
              testing::HasSubstr("37 x 50, and not 37 x 49"));
}

physics::LinearCode random_code(const Shape& patch, Index modes, Index neighbours) {
  const auto rows = [&](Index count) {
    std::vector<float> values = shifted_noise({.w = count * patch.size()}, count).values();
    for (float& value : values) value /= static_cast<float>(patch.size());
    return physics::Rows{.length = patch.size(), .values = values};
  };
  return {.patch = patch.space(),
          .encoder = rows(modes),
          .bias = shifted_noise({.w = modes}).values(),
          .decoder = rows(modes * (1 + neighbours) + 1),
          .overlaps = neighbours > 0};
}

TEST(Cae, AppliesItsPodToWholeFieldsOfOneSizeOnly) {
  const Shape shape{2, 1, 13, 18, 2};
  const io::AxisSet periodic{false, false, true};
  const physics::RefinedPod codes{random_code({1, 1, 13, 18, 2}, 3, 0), random_code({1, 1, 5, 6, 2}, 2, 4),
                                  random_code({1, 1, 13, 4, 2}, 1, 2)};
  const physics::Fields fields{.shape = shape, .values = shifted_noise(shape).values()};
  for (const Device device : test::devices()) {
    const auto network = Autoencoder::create(design_autoencoder("cae", 2, shape, {.ratio = 8, .periodic = periodic}));
    network->initialize(device);
    const auto model = with_pod(*network, codes, shape.space());
    const Tensor whole = shifted_noise(shape).to(device);
    EXPECT_EQ(model->encode(whole).shape(), network->encode(whole).shape());
    EXPECT_THAT(model->forward(whole).values(),
                Pointwise(FloatNear(1e-5F), physics::reconstruct(codes, fields, periodic).values));

    EXPECT_EQ(model->decode_tile(model->encode_tile(whole), shape.space()).values(), network->forward(whole).values());
    const Tensor other = shifted_noise({1, 1, 13, 17, 2}).to(device);
    EXPECT_EQ(model->forward(other).values(), network->forward(other).values());
  }
}

TEST(Cae, TakesItsNetworkForASampleThatItsPodRestoresWorse) {
  // The POD always gives its mean. That is the first sample, and is further from the second than any network's output.
  const Shape one{1, 1, 12, 16, 2};
  const physics::LinearCode code{.patch = one.space(),
                                 .encoder = {.length = one.size(), .values = std::vector<float>(one.size())},
                                 .bias = {0},
                                 .decoder = {.length = one.size(), .values = std::vector<float>(2 * one.size(), 50)}};
  std::vector<float> values(one.size(), 50);
  const std::vector<float> noise = shifted_noise(one).values();
  values.insert(values.end(), noise.begin(), noise.end());
  for (const Device device : test::devices()) {
    const auto network = Autoencoder::create(design_autoencoder("cae", 2, one, {.ratio = 8}));
    network->initialize(device);
    const Tensor both = Tensor::from_values(one.with_samples(2), values, device);
    std::vector<float> expected = network->forward(both).values();
    std::fill_n(expected.begin(), one.size(), 50);
    EXPECT_THAT(with_pod(*network, {code}, one.space())->forward(both).values(), Pointwise(FloatNear(1e-5F), expected));
  }
}

}  // namespace
}  // namespace whorl::nn
