#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/tests/io/reading.h>

#include <cmath>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;
using test::expect_words;
using test::write_counting;

/// Also checks that HDF5 prints nothing of its own.
std::string refusal(const Selection& selection) {
  testing::internal::CaptureStderr();
  std::string message = test::error_of([&] { test::read_all(Dataset(selection)); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  return message;
}

class DatasetErrors : public testing::Test {
 protected:
  test::TemporaryFolder folder;
  std::string file = folder / "flow.h5";

  Handle open_for_writing() const { return Handle(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)); }
};

TEST_F(DatasetErrors, NothingToRead) {
  expect_words(refusal({}), {"`data`"});
  expect_words(refusal({{file}}), {file, "does not exist"});
  expect_words(refusal({{folder / "*.h5"}}), {"No file matches", "*.h5"});
  test::write_file(folder / "notes.txt", "1, 2, 3");
  expect_words(refusal({{folder.path()}}), {folder.path(), "no HDF5, NetCDF, Zarr or .npy data"});
  expect_words(refusal({{folder / "notes.txt"}}), {"notes.txt is not an HDF5 file"});
}

TEST_F(DatasetErrors, TruncatedFilesAreNotSkipped) {
  write_counting(folder / "a.h5", "u", {9, 999});
  write_counting(file, "u", {9, 999});
  for (const std::size_t bytes : {20'000, 900, 20, 0}) {
    fs::resize_file(file, bytes);
    expect_words(refusal({{folder.path()}, {"u"}, "tx"}), {file, "truncated"});
  }
}

TEST_F(DatasetErrors, DamagedChunk) {
  std::string bytes = test::read_file(write_counting(file, "u", {9, 999}, 0, {.chunk = {9, 999}}));
  test::write_file(file, bytes.replace(bytes.size() - 2000, 500, 500, 'x'));
  expect_words(refusal({{file}, {"u"}, "tx"}), {"/u in " + file, "damaged"});
}

TEST_F(DatasetErrors, FileChangesWhileInUse) {
  const Dataset data({{write_counting(file, "u", {4, 3})}, {"u"}, "tx"});
  fs::remove(file);
  expect_words(test::error_of([&] { test::read_all(data); }), {file, "moved or removed"});
  write_counting(file, "u", {2, 3});
  expect_words(test::error_of([&] { test::read_all(data); }), {file, "changed while it was in use"});
}

TEST_F(DatasetErrors, UnknownAndRepeatedFields) {
  write_counting(file, "run/u", {2, 3});
  expect_words(refusal({{file}, {"u", "p"}, "tx"}), {file, "no field p", "run/u (2, 3)"});
  expect_words(refusal({{file}, {"/u"}, "tx"}), {"no field /u"});
  expect_words(refusal({{file}, {"u", "u"}, "tx"}), {"u twice"});
}

TEST_F(DatasetErrors, FieldsWithGapsAreNotPaired) {
  for (const char* name : {"a/u", "a/v", "b/u", "c/v"}) write_counting(file, name, {1});
  expect_words(refusal({{file}, {"u", "v"}, "x"}), {"group /b/", "1 of the field u but 0 of v"});
  for (const char* name : {"u", "v"}) write_counting(folder / "steps/1.h5", name, {1});
  write_counting(folder / "steps/2.h5", "v", {1});
  write_counting(folder / "steps/3.h5", "u", {1});
  expect_words(refusal({{folder / "steps"}, {"u", "v"}, "x"}), {"2.h5 has 0 of the field u"});
}

TEST_F(DatasetErrors, MismatchedShapes) {
  write_counting(file, "u", {2, 3, 4});
  write_counting(file, "v", {2, 4, 4});
  expect_words(refusal({{file}, {"u", "v"}, "tyx"}), {"/u", "(2, 3, 4)", "/v", "(2, 4, 4)"});
  EXPECT_EQ(Dataset({{file}, {"u", "v"}, "tyx", ":,:3"}).size(), 2);

  write_counting(folder / "other.h5", "u", {2, 5, 3});
  expect_words(refusal({{folder.path()}, {"u"}, "txc"}), {"4 components", "other.h5 has 3"});
  expect_words(test::error_of([&] { Dataset({{folder.path()}, {"u"}, "tyx"}).common_extent(); }),
               {"flow.h5 has 3 x 4", "other.h5 has 5 x 3", "`crop`, at most 3,3"});
}

TEST_F(DatasetErrors, NeverGuesses) {
  write_counting(file, "u", {20, 30, 3});
  expect_words(refusal({{file}}), {"`axes` zyx for 1 sample of 20 x 30 x 3", "`axes` tyx for 20 samples of 30 x 3",
                                   "`axes` yxc for 1 sample of 20 x 30 with 3 components"});
  write_counting(file, "v", {20, 31, 3});
  expect_words(refusal({{file}, {}, "tyx"}), {"`fields` u for", "`fields` v for"});
  for (const char* name : {"Velocity_01", "Velocity_02"}) write_counting(folder / "cutout.h5", name, {4, 3});
  expect_words(refusal({{folder / "cutout.h5"}}), {"`fields` 'Velocity_[0-9]*'", "`fields` Velocity_01,Velocity_02"});
  write_counting(folder / "mixed.h5", "u", {2, 2}, 0, {.axes = "tx"});
  write_counting(folder / "mixed.h5", "v", {2, 2}, 0, {.axes = "xt"});
  expect_words(refusal({{folder / "mixed.h5"}}), {"axes tx", "has xt"});
}

TEST_F(DatasetErrors, BadAxes) {
  write_counting(file, "u", {2, 3, 4});
  expect_words(refusal({{file}, {"u"}, "tzyx"}), {"`axes` tzyx names 4 axes", "(2, 3, 4)", "`axes` tyx"});
  expect_words(refusal({{file}, {"u"}, "yx"}), {"`axes` yx names 2 axes"});
  expect_words(refusal({{file}, {"u"}, "txx"}), {"x twice"});
  expect_words(refusal({{file}, {"u"}, "tqx"}), {"a letter other than"});
  expect_words(refusal({{file}, {"u"}, "tnc"}), {"no space axis"});
  write_counting(file, "none", {0, 3, 4});
  expect_words(refusal({{file}, {"none"}, "tyx"}), {"/none", "is empty"});
}

TEST_F(DatasetErrors, BadSlices) {
  write_counting(file, "u", {2, 3});
  const auto with = [&](const std::string& slice) { return refusal({{file}, {"u"}, "tx", slice}); };
  for (const char* slice : {"a", "1.5", ":::", ",1", "1:2x", "...,...", "99999999999999999999"}) {
    expect_words(with(slice), {"`slice`", "cannot read"});
  }
  for (const char* slice : {"2", "-3", "1:1", ":,5:", ":,:-9"}) expect_words(with(slice), {"selects nothing", file});
  for (const char* slice : {"::0", "::-1"}) expect_words(with(slice), {"must be positive"});
  expect_words(with(":,:,:"), {"3 ranges"});
}

TEST_F(DatasetErrors, ValuesThatAreNotFiniteAreLocated) {
  std::vector<double> values = test::counting({3, 4, 5});
  values[0 * 20 + 3 * 5 + 4] = NAN;
  values[1 * 20 + 1 * 5 + 2] = -INFINITY;
  values[2 * 20 + 2 * 5 + 0] = 1e39;
  test::write_hdf5(file, "u", {3, 4, 5}, values, {.type = test::StoredType::float64});
  expect_words(refusal({{file}, {"u"}, "tyx"}), {"/u in " + file, "NaN at index [0, 3, 4]"});
  expect_words(refusal({{file}, {"u"}, "znx", "1:,1:,::2"}), {"infinity at index [1, 1, 2]"});
  expect_words(refusal({{file}, {"u"}, "tyx", "2"}), {"1e+39 at index [2, 2, 0]", "overflows float32"});

  const Dataset data({{file}, {"u"}, "tyx"});
  const Box corner{.size = {1, 2, 2}};
  EXPECT_THAT(test::read_box(data, 0, corner), testing::ElementsAre(0, 1, 5, 6));
  expect_words(test::error_of([&] { test::read_box(data, 0, corner, {{0}, {1e-40}}); }), {"once normalised"});
  expect_words(test::error_of([&] { test::read_box(data, 0, corner, {{0, 0}, {1, 1}}); }), {"2 channels"});
  expect_words(test::error_of([&] { test::read_box(data, 0, {{0, 3, 0}, {1, 2, 2}}); }), {"does not lie within"});
}

TEST_F(DatasetErrors, LinksAreFollowedOnceOrReported) {
  write_counting(file, "a/u", {1}, 1);
  write_counting(folder / "part.h5", "run/u", {1}, 2);
  const auto lock = hdf5::lock();
  H5Lcreate_soft("/a/u", *open_for_writing(), "u", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_external("part.h5", "/run", *open_for_writing(), "b", H5P_DEFAULT, H5P_DEFAULT);
  EXPECT_THAT(test::read_all(Dataset({{file}, {"u"}, "x"})), testing::ElementsAre(1, 2));
  fs::remove(folder / "part.h5");
  expect_words(refusal({{file}, {"u"}, "x"}), {"/b in " + file, "target is missing"});
  EXPECT_EQ(Dataset({{file}, {"/a/u"}, "x"}).size(), 1);
}

TEST_F(DatasetErrors, VirtualDataSetWithoutItsSource) {
  write_counting(file, "x", {1});
  write_counting(folder / "rank0.h5", "u", {2}, 7);
  {
    const auto lock = hdf5::lock();
    const hsize_t size = 2;
    const Handle space(H5Screate_simple(1, &size, nullptr));
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_virtual(*layout, *space, "rank0.h5", "u", *space);
    const Handle data_set(
        H5Dcreate2(*open_for_writing(), "u", H5T_NATIVE_FLOAT, *space, H5P_DEFAULT, *layout, H5P_DEFAULT));
  }
  EXPECT_THAT(test::read_all(Dataset({{file}, {"u"}, "x"})), testing::ElementsAre(7, 8));
  fs::remove(folder / "rank0.h5");
  expect_words(refusal({{file}, {"u"}, "x"}), {"source rank0.h5 is missing"});
}

}  // namespace
}  // namespace whorl::io
