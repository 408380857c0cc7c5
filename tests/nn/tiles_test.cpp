// Tiles give the results of whole fields, and a periodic model wraps only whole periods.
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/random.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/tiled_model.h>
#include <whorl/tests/support/fields.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>
#include <numbers>

namespace whorl::nn {
namespace {

using Layers = std::vector<std::string>;

constexpr io::AxisSet no_axis{};
constexpr io::AxisSet x_axis{false, false, true};
constexpr io::AxisSet both_axes{false, true, true};

TrainedModel untrained(const Architecture& architecture) {
  TrainedModel model{.network = Network::create(architecture),
                     .channels = std::vector<std::string>(architecture.channels, "u")};
  model.network->initialize(Device::cpu());
  model.network->set_training(false);
  // Some layers start near zero, where they would hide a margin that is too narrow.
  for (const auto& [name, variable] : model.network->variables()) {
    if (!name.ends_with("weight")) continue;
    const double spread = std::sqrt(4.0 * variable->shape.n / variable->shape.size());
    std::vector<float> values(variable->shape.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = spread * (2 * Random(3).fork(name).uniform(i) - 1);
    variable->assign(values);
  }
  return model;
}

physics::Fields white_noise(const Shape& shape) {
  return test::fields_of(
      shape, [&](test::Place at) { return 2 * Random(1).uniform(shape.offset(at.n, at.z, at.y, at.x) + at.c) - 1; });
}

/// Checks each tile against the same box of `whole`.
void expect_tiles_match(const TiledModel& model, const Tensor& input, const Tensor& whole) {
  ASSERT_EQ(model.tiles().field, whole.shape().space());
  const auto [lowest, highest] = std::ranges::minmax(whole.values());
  for (Index tile = 0; tile < model.tiles().count(); ++tile) {
    const io::Box box = model.tiles().cells(tile);
    ASSERT_THAT(model.compute(model.source(input), box).values(),
                testing::Pointwise(testing::FloatNear(1e-5F * (highest - lowest)), window(whole, box).values()))
        << "in tile " << tile;
  }
}

std::vector<Architecture> tileable_models(const Shape& field, const io::AxisSet& periodic) {
  const io::TaskSpec next{.in_time = true};
  std::vector<Architecture> models{design_autoencoder("cae", 2, field, {.ratio = 4, .periodic = periodic}),
                                   design_stack(unet_layers(next, 2, 2), next, 2, field, periodic)};
  for (const Layers& layers :
       {Layers{"conv 3 kernel=4 stride=2 silu", "batch-norm", "max-pool", "latent", "upsample",
               "conv-transpose out kernel=5"},
        Layers{"conv 3 stride=3", "latent", "average-pool", "upsample-linear", "conv-transpose out stride=3"},
        Layers{"keep", "conv 2 kernel=6 tanh", "conv out", "add"}})
    models.push_back(design_stack(layers, {}, 2, field, periodic));
  return models;
}

TEST(Tiles, GiveWhatTheNetworkGivesForTheWholeField) {
  const NoGradient no_gradient;
  for (const Shape& shape : {Shape{1, 1, 36, 48, 2}, Shape{1, 1, 29, 43, 2}}) {
    const Tensor field = Tensor::from_values(shape, white_noise(shape).values);
    for (const io::AxisSet& periodic : {no_axis, x_axis}) {
      for (const Architecture& architecture : tileable_models(shape, periodic)) {
        SCOPED_TRACE(fmt::format("{} on {}, periodic {}", architecture.layers, shape.w, periodic));
        const TrainedModel model = untrained(architecture);
        TiledModel::Options options{.field = shape.space(), .periodic = periodic, .tile = Extent{1, 12, 7}};
        EXPECT_GT(TiledModel(model, options).tiles().count(), 1);
        expect_tiles_match({model, options}, field, (*model.network)(field));
        if (!architecture.has_latent()) continue;
        const Tensor latent = model.autoencoder().encode(field);
        options.operation = Operation::encode;
        expect_tiles_match({model, options}, field, latent);
        options.operation = Operation::decode;
        expect_tiles_match({model, options}, latent, model.autoencoder().decode(latent, shape.space()));
      }
    }
  }
}

TEST(Tiles, DoNotLetOneEndOfAPartOfAPeriodReachTheOther) {
  const Shape shape{1, 1, 12, 61, 2};
  physics::Fields values = white_noise(shape);
  const Tensor field = Tensor::from_values(shape, values.values);
  for (Index y = 0; y < shape.h; ++y) values.values[shape.offset(0, 0, y, shape.w - 1)] += 5;
  const Tensor changed = Tensor::from_values(shape, values.values);
  for (const Architecture& architecture : tileable_models(shape, both_axes)) {
    SCOPED_TRACE(fmt::format("{}", architecture.layers));
    const TrainedModel model = untrained(architecture);
    const auto start_of = [&](const Tensor& input, const io::AxisSet& periodic) {
      const TiledModel whole(model, {.field = shape.space(), .periodic = periodic});
      return window(whole.compute(whole.source(input), {.size = shape.space()}), {.size = {1, shape.h, 8}}).values();
    };
    const auto is_unchanged = [&](const io::AxisSet& periodic) {
      return testing::Pointwise(testing::FloatNear(1e-4F), start_of(field, periodic));
    };
    EXPECT_THAT(start_of(changed, no_axis), is_unchanged(no_axis));
    EXPECT_THAT(start_of(changed, both_axes), testing::Not(is_unchanged(both_axes)));

    const TiledModel whole(model, {.field = shape.space()});
    expect_tiles_match({model, {.field = shape.space(), .tile = Extent{1, 5, 5}}}, field,
                       whole.compute(whole.source(field), {.size = shape.space()}));
  }
}

TEST(Tiles, OfALargeVolumeFitAGigabyteAndAreMostlyInterior) {
  const Shape shape{1, 512, 512, 512, 3};
  constexpr io::AxisSet all{true, true, true};
  const TrainedModel model = untrained(design_autoencoder("cae", 3, shape, {.periodic = all}));
  const TileLimits limits = tile_limits(model.network->architecture(), shape.space());
  const Tiling tiles = TiledModel(model, {.field = shape.space(), .periodic = all}).tiles();
  const Pool::Usage usage = Pool::of(Device::cpu()).usage();
  EXPECT_LT(usage.peak_in_use - usage.in_use, 1.125 * 0x1p30);
  const Extent inner = tiles.cells(0).size;
  EXPECT_LT(volume(each_axis([&](int axis) { return inner[axis] + 2 * limits.decoder.margin[axis]; })),
            2 * volume(inner));
  Pool::of(Device::cpu()).trim();
}

TEST(Tiles, AreRefusedWhereANormAveragesOverTheField) {
  const Shape shape{1, 1, 16, 16, 2};
  const TrainedModel model = untrained(design_stack({"conv 2", "group-norm", "conv out"}, {}, 2, shape));
  EXPECT_THROW(TiledModel(model, {.field = shape.space(), .tile = Extent{1, 4, 4}}), InputError);
}

TEST(Tiles, SeeTheirOwnPartOfTheConditions) {
  const test::TemporaryFolder folder;
  const Shape shape{4, 1, 8, 96, 1};
  for (const auto& [name, spread] : {std::pair{"u", 0.37}, {"force", 1.1}}) {
    std::vector<double> values = test::counting({4, 8, 96});
    for (double& value : values) value = std::sin(spread * value * value);
    test::write_hdf5(folder / "flow.h5", name, {4, 8, 96}, values);
  }
  test::write_hdf5(folder / "flow.h5", "Re", {4}, test::counting({4}));
  const io::Dataset data({.paths = {folder / "flow.h5"}, .fields = {"u"}, .axes = "tyx"});
  const io::TaskSpec next{.in_time = true, .conditioning = io::Conditioning::of(data, {"Re"}, {"force"})};
  for (const Architecture& architecture :
       {design_stack(unet_layers(next, 2, 1), next, 2, shape, {}),
        design_model("convnext", 2, shape, {}, next, {{"width", 4}, {"depth", 1}})}) {
    TrainedModel model = untrained(architecture);
    const auto last_error = [&](const std::optional<Extent>& tile) {
      model.application.tile = tile;
      return assess_fields(model, data, {}, Device::cpu(), {}, {.leads = 3}).front().leads.back().overall.mse;
    };
    EXPECT_NEAR(last_error(Extent{1, 8, 16}) / last_error(std::nullopt), 1, 1e-5) << architecture.model;
  }
}

TEST(Tiles, LeaveTheErrorsOfMaskedFieldsAndOfRolloutsAsTheyAre) {
  const test::TemporaryFolder folder;
  const Shape shape{8, 1, 18, 24, 2};
  physics::Fields fields = white_noise(shape);
  for (Index n = 0; n < shape.n; ++n) fields.values[shape.offset(n, 0, 7, 8)] = NAN;
  io::Selection selection = test::write_fields(folder / "flow.h5", fields, 2);
  selection.axes = "tyxc";
  selection.mask_invalid = true;
  const io::Dataset data(selection);

  const io::TaskSpec next{.in_time = true, .history = 2};
  const io::TaskSpec defilter{.sigma = 1, .periodic = x_axis};
  for (const Architecture& architecture : {design_autoencoder("cae", 2, shape, {.ratio = 4, .periodic = x_axis}),
                                           design_stack(unet_layers(next, 2, 1), next, 2, shape, x_axis),
                                           design_stack(unet_layers(defilter, 2, 1), defilter, 2, shape, x_axis)}) {
    TrainedModel model = untrained(architecture);
    model.normalization = {.offset = {1, -2},
                           .scale = {2, 3},
                           .profile_size = {1, shape.h, 1},
                           .profile = white_noise({.h = shape.h, .c = 2}).values};
    const auto errors = [&](const std::optional<Extent>& tile) {
      model.application.tile = tile;
      const std::vector<Method> methods =
          architecture.has_latent()
              ? std::vector<Method>{{.leads = {evaluate(model, data, Device::cpu())}}}
              : assess_fields(model, data, {unchanged_input("same"), mean_field("mean", data, model.normalization)},
                              Device::cpu(), {}, {.leads = architecture.task.in_time ? 6 : 1, .most_examples = 2});
      std::vector<double> logarithms;
      for (const Method& method : methods) {
        for (const Evaluation& lead : method.leads) {
          for (const double figure : {lead.overall.mse, lead.overall.vrmse, lead.overall.max_error})
            logarithms.push_back(std::log(figure));
        }
      }
      return logarithms;
    };
    for (const char* periodic : {"x", "none"}) {
      SCOPED_TRACE(architecture.task.name() + " " + periodic);
      model.application.periodic = periodic;
      EXPECT_THAT(errors(Extent{1, 8, 10}), testing::Pointwise(testing::DoubleNear(1e-4), errors(std::nullopt)));
    }
  }
}

TEST(Periodicity, ComesFromTheValuesAndOtherwiseFromTheLengthOrTheSize) {
  TrainedModel model = untrained(design_autoencoder("cae", 2, {1, 1, 16, 32, 1}, {.ratio = 4, .periodic = x_axis}));
  const auto wraps = [&](const physics::Fields& fields, double length = 0) {
    return periodic_axes(model, {.size = fields.shape.space(),
                                 .length = {0, 0, length},
                                 .samples = {source_of(Tensor::from_values(fields.shape, fields.values))}})[2];
  };
  const auto waves = [](Index cells, double periods) {
    return test::fields_of({1, 1, 16, cells, 1}, [=](test::Place at) {
      return std::sin(2 * std::numbers::pi * periods * at.x / cells + 0.4 * at.y);
    });
  };
  for (const Period& period : {Period(), Period{.cells = 32, .length = 2}}) {
    model.periods[2] = period;
    for (const Index cells : {24, 32, 80}) {
      EXPECT_TRUE(wraps(waves(cells, 1))) << cells;
      EXPECT_FALSE(wraps(waves(cells, 0.5))) << cells;
      EXPECT_FALSE(wraps(waves(cells, 1.3))) << cells;
    }
  }
  // A box this rough has neighbours that differ by a third of what distant cells do.
  const auto rough = [](Index cells, Index period) {
    return test::fields_of({1, 1, 1024, cells, 1}, [=](test::Place at) {
      const auto value = [&](Index ahead) { return Random(2).uniform(at.y * period + (at.x + ahead) % period); };
      return value(0) + value(1) + value(2);
    });
  };
  EXPECT_TRUE(wraps(rough(16, 16)));
  EXPECT_FALSE(wraps(rough(32, 64)));

  const auto noise = [](Index cells) { return white_noise({1, 1, 16, cells, 1}); };
  EXPECT_TRUE(wraps(noise(32)));
  EXPECT_FALSE(wraps(noise(16)));
  EXPECT_TRUE(wraps(noise(16), 2));
  EXPECT_FALSE(wraps(noise(32), 1));
}

}  // namespace
}  // namespace whorl::nn
