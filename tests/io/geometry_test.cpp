// Vectors, coordinates, and the augmentation that rests on them.
#include <whorl/io/loading/loader.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/statistics.h>
#include <whorl/tests/io/reading.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/fields.h>

#include <set>

namespace whorl::io {
namespace {

using test::pick;
using test::Place;
using testing::ElementsAre;

TEST(Directions, ComeFromNamesThatLeaveNoDoubt) {
  EXPECT_THAT(
      directions_of({"u", "run/V", "w", "Vx", "velocity_y", "Velocity[2]", "u1", "U_z", "x_velocity"}, {}, "zyx"),
      ElementsAre("x", "y", "z", "x", "y", "z", "x", "z", "x"));
  EXPECT_THAT(directions_of({"p", "density", "vorticity_x", "tau[0]", "T", "flux", "Bx"}, {}, "zyx"),
              testing::Each(""));
  EXPECT_THAT(directions_of({"u[0]", "u[1]"}, {}, "zx"), ElementsAre("x", "z"));
  EXPECT_THAT(directions_of({"u[0]", "u[1]", "u[2]"}, {}, "zx"), ElementsAre("x", "y", "z"));
  EXPECT_THAT(directions_of({"u0", "u1", "u2"}, {}, "zyx"), ElementsAre("x", "y", "z"));
  EXPECT_THAT(directions_of({"u", "a:b", "tau"}, {"a:b:z", "tau:xy"}, "zyx"), ElementsAre("", "z", "xy"));
  test::expect_words(test::error_of([] { directions_of({"u"}, {"v:y"}, "zyx"); }), {"no such channel"});
  test::expect_words(test::error_of([] { directions_of({"u"}, {"u"}, "zyx"); }), {"like u:x"});
}

class GeometryTest : public testing::Test {
 protected:
  test::TemporaryFolder folder;
  Shape shape{3, 4, 5, 6, 3};
  /// Each value tells its place.
  physics::Fields fields =
      test::fields_of(shape, [&](Place at) { return 1 + shape.offset(at.n, at.z, at.y, at.x) + at.c; });
  Selection selection = test::write_fields(folder / "flow.h5", fields, 3);
};

TEST_F(GeometryTest, AnAxisIsPeriodicOnlyWhereTheSliceSpansIt) {
  selection.slice = ":,1:3,::1,:-1";
  EXPECT_EQ(Geometry::of(Dataset(selection), "xyz").periodic, (AxisSet{false, true, true}));
  selection = {.paths = selection.paths, .axes = "nznxc"};
  EXPECT_EQ(Geometry::of(Dataset(selection), "z").periodic, (AxisSet{false, true, false}));
  EXPECT_EQ(Geometry::of(Dataset(selection)).velocity_along(1), 2);
  test::expect_words(test::error_of([&] { Geometry::of(Dataset(selection), "", "y"); }), {"`symmetric` y", "are zx"});
}

TEST_F(GeometryTest, CoordinatesAreFoundByNameAndSliced) {
  test::write_hdf5(folder / "flow.h5", "grid/y", {5}, {9, 4, 2, 1, 0});
  test::write_hdf5(folder / "flow.h5", "z", {4}, {0, 1, 1, 2});
  test::write_hdf5(folder / "flow.h5", "a", {6, 1}, {0, 1, 2, 3, 5, 8});
  auto mesh = test::counting({4, 5, 6});
  test::write_hdf5(folder / "flow.h5", "curved", {4, 5, 6}, mesh);
  for (auto& position : mesh) position = 30 * std::floor(position / 30);
  test::write_hdf5(folder / "flow.h5", "mesh", {4, 5, 6}, mesh);
  selection.slice = ":,:,::2,1:";
  EXPECT_EQ(Dataset(selection).coordinates(0), (Coordinates{{{}, {9, 2, 0}, {}}}));
  selection.coordinates = {"a", "y", "/mesh"};
  EXPECT_EQ(Dataset(selection).coordinates(2), (Coordinates{{{0, 30, 60, 90}, {9, 2, 0}, {1, 2, 3, 5, 8}}}));
  selection.coordinates = {"a", "y", "z"};
  test::expect_words(test::error_of([&] { Dataset{selection}; }), {"'z'", "rise or fall"});
  selection.coordinates = {"a", "y", "curved"};
  test::expect_words(test::error_of([&] { Dataset{selection}; }), {"'curved'", "A curved mesh"});
}

TEST_F(GeometryTest, AugmentedSamplesAreShiftsAndMirrorImagesOnEveryDeviceAndPart) {
  const Dataset data(selection);
  const std::vector<Device> devices = test::devices();
  std::set<std::pair<bool, bool>> seen;
  test::check_property(
      [&] {
        const auto some_axes = [] { return each_axis([](int) { return pick(0, 1) == 1; }); };
        LoaderOptions options{.batch = 3, .crop = Extent{pick(2, 4), pick(2, 5), pick(2, 6)}, .shuffle = false};
        options.seed = pick(0, 999);
        options.normalization = {.offset = {8, 1000, -4}, .scale = {2, 4, 0.5}};
        options.augmentation = {.periodic = some_axes(), .symmetric = some_axes(), .odd = Geometry::of(data).odd};
        const Tensor batch = Loader(data, Device::cpu(), options).batch(1, 0).input;
        std::vector<float> physical = batch.values();
        options.normalization.restore(physical);

        const Shape& box = batch.shape();
        for (Index n = 0; n < 3; ++n) {
          const float* corner = &physical[box.offset(n, 0, 0, 0)];
          const AxisSet mirrored{corner[2] < 0, corner[1] < 0, corner[0] < 0};
          const auto cell = (static_cast<Index>(std::abs(corner[0])) - 1) / 3;
          const physics::Fields expected = test::fields_of(box.with_samples(1), [&](Place at) {
            const auto along = [&](int axis, Index start, Index step) {
              const Index place = start + (mirrored[axis] ? -step : step);
              const Index length = shape.space()[axis];
              const bool wraps = place < 0 || place >= length;
              RC_ASSERT((!wraps || options.augmentation.periodic[axis]) &&
                        (!mirrored[axis] || options.augmentation.symmetric[axis]));
              seen.emplace(wraps, mirrored[axis]);
              return (place + length) % length;
            };
            const Index from =
                shape.offset(n, along(0, cell / 30 % 4, at.z), along(1, cell / 6 % 5, at.y), along(2, cell % 6, at.x));
            return fields.values[from + at.c] * (mirrored[2 - at.c] ? -1.F : 1.F);
          });
          RC_ASSERT(std::equal(expected.values.begin(), expected.values.end(), corner));
        }

        options.farthest = 300;
        options.part = {.index = static_cast<int>(pick(0, 1)), .count = 2};
        options.resident_bytes = pick(0, 1) << 20;
        Loader part(data, devices[pick(0, std::ssize(devices) - 1)], options);
        Extent origin{};
        origin[split_axis(box.space())] = options.part.part_of(std::ranges::max(box.space())).first;
        RC_ASSERT(part.batch(1, 0).input.values() ==
                  test::fields_of(part.shape(), [&](Place at) {
                    const float value =
                        batch.data()[box.offset(at.n, origin[0] + at.z, origin[1] + at.y, origin[2] + at.x) + at.c];
                    return std::abs(value) > 300 ? 0 : value;
                  }).values);
      },
      40);
  EXPECT_EQ(seen.size(), 4);
}

TEST_F(GeometryTest, AProfileLeavesFluctuationsOfUnitVarianceAndIsRestored) {
  const Dataset data(selection);
  const Normalization normalization =
      with_profile(Normalization::standard(measure(data)), data, {true, false, true}, 3);
  ASSERT_EQ(normalization.profile_size, (Extent{1, 5, 1}));
  const Box row{{0, 3, 0}, {4, 1, 6}};
  Moments moments;
  for (Index n = 0; n < 3; ++n) {
    std::vector<float> values(volume(row.size) * 3);
    data.read(n, row, normalization, values.data());
    for (const float value : values) moments.merge({.count = 1, .mean = value});
    normalization.restore(values, row);
    EXPECT_NEAR(values[4], fields.values[shape.offset(n, 0, 3, 1) + 1], 1e-3);
  }
  EXPECT_NEAR(moments.mean, 0, 1e-5);
  EXPECT_NEAR(moments.std(), 1, 1e-5);
  test::expect_words(test::error_of([&] { normalization.require_fits({4, 6, 6}); }), {"`normalize` profile"});
}

}  // namespace
}  // namespace whorl::io
