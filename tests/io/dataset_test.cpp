#include <fmt/ranges.h>
#include <whorl/io/select/statistics.h>
#include <whorl/tests/io/reading.h>

#include <algorithm>
#include <cmath>
#include <future>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;
using test::pick;
using test::read_all;
using test::write_counting;
using testing::ElementsAre;
using Floats = std::vector<float>;
using Indices = std::vector<Index>;

std::string pick_axes() {
  std::string letters = std::string("zyx").substr(pick(0, 2));
  for (const char letter : {'t', 'n', 'c', 'c'}) {
    if (pick(0, 1) == 1) letters += letter;
  }
  for (Index i = std::ssize(letters) - 1; i > 0; --i) std::swap(letters[i], letters[pick(0, i)]);
  return letters;
}

/// A range of an axis in one of NumPy's spellings, and the indices that it means.
std::pair<std::string, Indices> pick_range(Index size) {
  const Index first = pick(0, size / 2);
  const auto spell = [&](Index index) { return std::to_string(index < size ? index - size * pick(0, 1) : index); };
  if (pick(0, 5) == 0) return {spell(first), {first}};
  const Index stop = pick(first + 1, size + 2);
  const Index step = pick(1, 2);
  Indices indices;
  for (Index i = first; i < std::min(stop, size); i += step) indices.push_back(i);
  return {fmt::format("{}:{}:{}", first == 0 ? "" : spell(first), stop == size ? "" : spell(stop), step), indices};
}

/// What the chosen indices of the axes with these letters add to a stored position, the last axis fastest.
Indices positions(const std::string& axes, const std::string& letters, const Indices& shape,
                  const std::vector<Indices>& chosen) {
  Indices result{0};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    Indices longer;
    for (const Index outer : result) {
      for (const Index index : letters.find(axes[axis]) != std::string::npos ? chosen[axis] : Indices{0}) {
        longer.push_back(outer * shape[axis] + index);
      }
    }
    result = longer;
  }
  return result;
}

/// Also narrows the chosen indices of the space axes to the box.
Box pick_box(const std::string& axes, std::vector<Indices>& chosen) {
  Box box{.size = {1, 1, 1}};
  std::size_t space = 3;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    if (axes[axis] < 'x') continue;
    const Indices all = chosen[axis];
    box.size[--space] = pick(1, std::ssize(all));
    box.origin[space] = pick(0, std::ssize(all) - box.size[space]);
    chosen[axis].assign(all.begin() + box.origin[space], all.begin() + box.origin[space] + box.size[space]);
  }
  return box;
}

TEST(Dataset, AxesSlicesAndBoxesMatchDirectIndexing) {
  test::check_property([] {
    const std::string axes = pick_axes();
    Indices shape;
    std::vector<std::string> ranges;
    std::vector<Indices> chosen;
    for (const char letter : axes) {
      shape.push_back(pick(2, letter < 'x' ? 4 : 7));
      std::tie(ranges.emplace_back(), chosen.emplace_back()) = pick_range(shape.back());
    }
    const test::TemporaryFolder folder;
    write_counting(folder / "a.h5", "u", shape);
    write_counting(folder / "a.h5", "v", shape, 1e6, {.type = test::StoredType::float64, .chunk = shape});
    const Dataset data({{folder / "a.h5"}, {"u", "v"}, axes, fmt::format("{}", fmt::join(ranges, ","))});

    const Indices samples = positions(axes, "tn", shape, chosen);
    RC_ASSERT(data.size() == std::ssize(samples));
    RC_ASSERT(volume(data.common_extent()) == std::ssize(positions(axes, "zyx", shape, chosen)));
    const Box box = pick_box(axes, chosen);
    const Index sample = pick(0, data.size() - 1);
    Floats expected;
    for (const Index cell : positions(axes, "zyx", shape, chosen)) {
      for (const Index field : {0, 1'000'000}) {
        for (const Index component : positions(axes, "c", shape, chosen)) {
          expected.push_back(static_cast<float>(field + samples[sample] + cell + component));
        }
      }
    }
    RC_ASSERT(test::read_box(data, sample, box) == expected);
  });
}

class DatasetTest : public testing::Test {
 protected:
  test::TemporaryFolder folder;
  std::string file = folder / "flow.h5";
};

TEST_F(DatasetTest, ShortSlicesLeaveTheOtherAxesWhole) {
  write_counting(file, "u", {3, 2, 2});
  EXPECT_THAT(read_all(Dataset({{file}, {"u"}, "tyx", "-1"})), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(read_all(Dataset({{file}, {"u"}, "tyx", "-9:2, ..., 1"})), ElementsAre(1, 3, 5, 7));
  EXPECT_THAT(read_all(Dataset({{file}, {"u"}, "tyx", "::9223372036854775807"})), ElementsAre(0, 1, 2, 3));
}

TEST_F(DatasetTest, OneSnapshotMayBeStoredAsASeries) {
  const Dataset data({{write_counting(file, "u", {1, 3, 2})}, {"u"}, "yx", "1:"});
  EXPECT_EQ(data.extent(0), (Extent{1, 2, 2}));
  EXPECT_THAT(read_all(data), ElementsAre(2, 3, 4, 5));
}

TEST_F(DatasetTest, ComponentsAreNamedByStoredIndex) {
  write_counting(file, "velocity", {2, 4, 3});
  const Dataset data({{file}, {}, "txc", "...,::2"});
  EXPECT_THAT(data.channels(), ElementsAre("velocity[0]", "velocity[2]"));
  EXPECT_EQ(data.dimensions(), 1);
}

TEST_F(DatasetTest, FilesComeOnceInNaturalOrder) {
  write_counting(folder / "run10/t1.h5", "u", {1}, 3);
  write_counting(folder / "run2/t10.h5", "u", {1}, 2);
  write_counting(folder / "run2/t2.dat", "u", {1}, 1);
  write_counting(folder / "run2/.hidden.h5", "u", {1}, 9);
  test::write_file(folder / "run2/notes.txt", "no data");
  const auto values = [](const std::vector<std::string>& paths) { return read_all(Dataset({paths, {"u"}, "x"})); };
  EXPECT_THAT(values({folder.path()}), ElementsAre(1, 2, 3));
  EXPECT_THAT(values({folder / "run*/*"}), ElementsAre(1, 2, 3));
  EXPECT_THAT(values({folder / "run2/t10.h5", folder / "run2/t2.dat", folder / "run2/"}), ElementsAre(1, 2));
}

TEST_F(DatasetTest, SeveralMatchesAreFurtherSamples) {
  for (const int run : {10, 2}) {
    write_counting(file, fmt::format("run{}/u", run), {1}, run);
    write_counting(file, fmt::format("run{}/v", run), {1}, -run);
    write_counting(file, fmt::format("Velocity_{}", run), {1}, 100 + run);
  }
  EXPECT_THAT(read_all(Dataset({{file}, {"v", "u"}, "x"})), ElementsAre(-2, 2, -10, 10));
  EXPECT_THAT(read_all(Dataset({{file}, {"run10/u"}, "x"})), ElementsAre(10));
  EXPECT_THAT(read_all(Dataset({{file}, {"/Velocity_*"}, "x"})), ElementsAre(102, 110));
}

TEST_F(DatasetTest, FilesWithDifferentFieldsAreJoined) {
  for (const int step : {1, 2}) {
    write_counting(folder / fmt::format("u{}.h5", step), "u", {1}, step);
    write_counting(folder / fmt::format("v{}.h5", step), "v", {1}, -step);
  }
  EXPECT_THAT(read_all(Dataset({{folder.path()}, {"u", "v"}, "x"})), ElementsAre(1, -1, 2, -2));
}

TEST_F(DatasetTest, WorksOutFieldsAndAxes) {
  for (const char* name : {"w", "u", "v"}) write_counting(file, name, {2, 3, 4, 5}, 0, {.axes = "tzyx"});
  write_counting(file, "x", {5});
  write_counting(file, "mean/u", {4});
  const Dataset data({.paths = {file}});
  EXPECT_THAT(data.selection().fields, ElementsAre("/u", "v", "w"));
  EXPECT_EQ(data.selection().axes, "tzyx");
  EXPECT_EQ(data.common_extent(), (Extent{3, 4, 5}));
  EXPECT_EQ(Dataset(data.selection()).fingerprint(), data.fingerprint());
}

TEST_F(DatasetTest, NormalizesBeforeRounding) {
  write_counting(file, "a", {2}, 1e12, {.type = test::StoredType::float64});
  write_counting(file, "b", {2}, 1e12, {.type = test::StoredType::int64});
  write_counting(file, "c", {2}, -8, {.type = test::StoredType::int16});
  write_counting(file, "d", {2}, 8, {.type = test::StoredType::big_endian_float32});
  const Dataset data({{file}, {}, "x"});
  EXPECT_THAT(test::read_box(data, 0, {.size = {1, 1, 2}}, {.offset = {1e12, 1e12, 0, 0}, .scale = {1, 2, 1, 4}}),
              ElementsAre(0, 0, -8, 2, 1, 0.5, -7, 2.25));
}

TEST_F(DatasetTest, SubsetsSeeOnlyTheirSamples) {
  write_counting(folder / "1.h5", "u", {2, 3});
  write_counting(folder / "2.h5", "u", {3, 2}, 10);
  const Dataset data({{folder.path()}, {"u"}, "tx"});
  EXPECT_EQ(data.smallest_extent(), (Extent{1, 1, 2}));
  EXPECT_EQ(data.subset({0, 2}).common_extent(), (Extent{1, 1, 3}));
  EXPECT_THAT(read_all(data.subset({1, 4}).subset({2, 2})), ElementsAre(12, 13, 14, 15));
  EXPECT_THROW(data.subset({4, 2}), InputError);
  EXPECT_THROW(data.subset({0, 2}).extent(2), InputError);
}

TEST_F(DatasetTest, FingerprintFollowsContentsNotPaths) {
  const auto fingerprint = [&](const std::string& name, const std::vector<double>& values, const std::string& axes) {
    test::write_hdf5(folder / name, "u", {4, 1}, values);
    return Dataset({{folder / name}, {"u"}, axes}).fingerprint();
  };
  const std::string original = fingerprint("a.h5", {1, 2, 3, 4}, "tx");
  EXPECT_EQ(fingerprint("moved/b.h5", {1, 2, 3, 4}, "tx"), original);
  EXPECT_NE(fingerprint("c.h5", {0, 2, 3, 4}, "tx"), original);
  EXPECT_NE(fingerprint("d.h5", {1, 2, 3, 5}, "tx"), original);
  EXPECT_NE(fingerprint("middle.h5", {1, 2, 0, 4}, "tx"), original);
  EXPECT_NE(fingerprint("e.h5", {1, 2, 3, 4}, "yx"), original);
}

TEST_F(DatasetTest, ThreadsReadManyFilesWithFewOpen) {
  const auto descriptors = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = descriptors();
  for (int i = 0; i < 80; ++i) write_counting(folder / fmt::format("{}.h5", i), "u", {1}, i);
  const Dataset data({{folder.path()}, {"u"}, "x"});
  auto other = std::async(std::launch::async, read_all, data);
  const Floats values = read_all(data);
  EXPECT_TRUE(std::ranges::equal(values, test::counting({80})));
  EXPECT_EQ(other.get(), values);
  EXPECT_LE(descriptors() - before, 32);
}

TEST_F(DatasetTest, ShardedMomentsMergeToTheWhole) {
  write_counting(file, "u", {3, 7}, 1e9, {.type = test::StoredType::float64});
  const Dataset data({{file}, {"u"}, "tx"});
  for (const int count : {1, 2, 5}) {
    Moments all;
    for (int index = count - 1; index >= 0; --index) all.merge(measure(data, {.shard = {index, count}}).at(0));
    EXPECT_THAT((std::vector{all.count, all.min, all.max}), ElementsAre(21, 1e9, 1e9 + 20));
    EXPECT_DOUBLE_EQ(all.mean, 1e9 + 10);
    EXPECT_NEAR(all.std(), std::sqrt((21 * 21 - 1) / 12.0), 1e-6);
  }
}

TEST_F(DatasetTest, ScansALargeSampleInPieces) {
  const Dataset data({{write_counting(file, "u", {2, 1100, 2000})}, {"u"}, "zyx"});
  Index next = 0;
  data.scan(0, [&](std::span<const double> values) {
    EXPECT_LT(values.size(), 1100 * 2000);
    EXPECT_EQ(values.front(), next);
    next += std::ssize(values);
    EXPECT_EQ(values.back(), next - 1);
  });
  EXPECT_EQ(next, 2 * 1100 * 2000);
}

TEST_F(DatasetTest, NormalizationsReachTheirRangeAndRestore) {
  test::write_hdf5(file, "constant", {4}, {0.1, 0.1, 0.1, 0.1}, {.type = test::StoredType::float64});
  test::write_hdf5(file, "u", {4}, {1, 1, 1, 5});
  const Dataset data({{file}, {}, "x"});
  const Box whole{.size = data.extent(0)};
  EXPECT_THAT(test::read_box(data, 0, whole, Normalization::minmax(measure(data))),
              ElementsAre(0, -1, 0, -1, 0, -1, 0, 1));
  const Normalization standard = Normalization::standard(measure(data));
  EXPECT_EQ(standard, (Normalization{.offset = {0.1, 2}, .scale = {1, std::sqrt(3.0)}}));
  Floats values = test::read_box(data, 0, whole, standard);
  standard.restore(values);
  EXPECT_THAT(values, testing::Pointwise(testing::FloatEq(), read_all(data)));
}

}  // namespace
}  // namespace whorl::io
