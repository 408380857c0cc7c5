// The parsers of raw files, classic NetCDF, Zarr, times and names, on right input and on damaged input.
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr_chunks.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/restore/plain_skeleton.h>
#include <whorl/io/select/time_units.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/tests/io/reading.h>
#include <whorl/tests/support/mutants.h>

namespace whorl::io::detail {
namespace {

const std::filesystem::path stored_formats = WHORL_STORED_FORMATS;

/// Reads a corner of each array that can be read.
void read_corners(const Listing& listing) {
  for (const Array& array : listing.arrays) {
    if (!array.defect.empty() || array.values() == 0) continue;
    Hyperslab corner;
    for (const Index size : array.shape)
      corner.push_back({.first = std::max<Index>(size - 3, 0), .count = std::min<Index>(size, 3)});
    std::vector<double> values(array.shape.size() < 9 ? product(counts_of(corner)) : 0);
    if (!values.empty()) ArrayReader(/*masks=*/true, /*cache_bytes=*/0).read(array, corner, values.data());
  }
}

std::string fortran_record(const std::string& bytes, int first_sign = 1, int last_sign = 1) {
  const auto marker = [&](int sign) {
    const auto length = std::bit_cast<std::array<char, 4>>(sign * static_cast<std::int32_t>(bytes.size()));
    return std::string(length.begin(), length.end());
  };
  return marker(first_sign) + bytes + marker(last_sign);
}

TEST(Mutants, OfRawFiles) {
  const test::TemporaryFolder folder;
  const std::string file = folder / "u.bin";
  const std::string values = "abcdefghijklmnopqrstuvwx";
  const std::vector originals{fortran_record("t") + fortran_record(values.substr(0, 12)) + fortran_record("t") +
                                  fortran_record(values.substr(12)),
                              fortran_record(values.substr(0, 7), -1) + fortran_record(values.substr(7, 7), -1, -1) +
                                  fortran_record(values.substr(14), 1, -1)};
  const auto restores_its_bytes = [&](const std::string& contents) {
    test::write_file(file, contents);
    const Dataset data({.paths = {file}, .axes = "yx", .raw = {.shape = {2, 12}, .type = "u1"}});
    const std::vector<float> read = test::read_all(data);
    std::string restored(read.begin(), read.end());
    const std::string skeleton = PlainSkeleton::bytes_for(data.blocks().front().fields.front());
    const PlainSkeleton parsed = PlainSkeleton::from_bytes(skeleton).value_or(PlainSkeleton());
    for (auto filler = parsed.fillers.rbegin(); filler != parsed.fillers.rend(); ++filler)
      restored.insert(filler->position, filler->bytes);
    EXPECT_EQ(restored, contents);
    PlainSkeleton::from_bytes(test::mutant_of(skeleton, skeleton.size(), Random(std::hash<std::string>()(contents))));
    return std::string(read.begin(), read.end());
  };
  for (const std::string& original : originals) {
    test::write_file(file, original);
    const std::vector<float> read =
        test::read_all(Dataset({.paths = {file}, .axes = "x", .raw = {.shape = {24}, .type = "u1"}}));
    EXPECT_EQ(std::string(read.begin(), read.end()), values);
  }
  EXPECT_GT(test::mutate(originals, 99, restores_its_bytes, 400), 0);
}

TEST(ClassicNetcdf, RefusesANameThatIsNotUtf8) {
  const test::TemporaryFolder folder;
  std::string contents = test::read_file(stored_formats / "flow.nc");
  contents[contents.find("_FillValue") + 3] = '\xec';
  test::write_file(folder / "flow.nc", contents);
  EXPECT_THROW(list_file(folder / "flow.nc"), InputError);
}

TEST(Mutants, OfClassicNetcdf) {
  const test::TemporaryFolder folder;
  const std::string file = folder / "flow.nc";
  const auto attempt = [&](const std::string& mutant) {
    test::write_file(file, mutant);
    read_corners(list_file(file));
  };
  EXPECT_GT(test::mutate({test::read_file(stored_formats / "flow.nc"), test::read_file(stored_formats / "cdf5.nc")},
                         700, attempt, 400),
            0);
}

const std::vector<std::string> zarr_metadata{
    R"({"zarr_format":2,"shape":[2,4],"chunks":[2,3],"dtype":">i2","fill_value":-9,"order":"F","filters":null,"compressor":null,"dimension_separator":"."})",
    R"({"zarr_format":2,"shape":[3],"chunks":[3],"dtype":"<U1","fill_value":null,"order":"C","compressor":null})",
    R"({"zarr_format":3,"node_type":"array","shape":[2,4],"data_type":"float16","fill_value":"NaN","dimension_names":["y",null],
"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2,6]}},"chunk_key_encoding":{"name":"v2"},
"attributes":{"_FillValue":"AAAAAICHw8A=","a":[-Infinity,2],"b":{"c":"\"NaN"},"scale_factor":2,"valid_range":[0,1e9],"coordinates":"u"},
"codecs":[{"name":"sharding_indexed","configuration":{"chunk_shape":[1,3],"index_codecs":["bytes"],"index_location":"start",
"codecs":[{"name":"transpose","configuration":{"order":[1,0]}},{"name":"bytes","configuration":{"endian":"big"}}]}}]})"};

TEST(ZarrMetadata, HasPythonsNumbersAndXarraysFillValue) {
  std::map<std::string, Attribute> attributes;
  for (const auto& [name, attribute] : ZarrNode::parse(zarr_metadata[2], "").attributes) attributes[name] = attribute;
  EXPECT_EQ(attributes["_FillValue"].numbers, std::vector{-9999.0});
  EXPECT_EQ(attributes["a"].numbers, (std::vector<double>{-INFINITY, 2}));
  EXPECT_EQ(attributes["b"].text(), R"({"c":"\"NaN"})");
}

TEST(Mutants, OfZarrMetadata) {
  const test::TemporaryFolder folder;
  std::filesystem::create_directory(folder / "u");
  test::write_file(folder / "u/0.0", "abcdefghijkl");
  const auto attempt = [&](const std::string& mutant) {
    test::write_file(folder / "u/zarr.json", mutant);
    read_corners(list_file(folder / "u"));
  };
  EXPECT_GT(test::mutate(zarr_metadata, 999, attempt, 600), 0);
}

TEST(Mutants, OfZarrChunks) {
  const test::TemporaryFolder folder;
  // The first byte of a mutant chooses the array whose first file it replaces.
  std::vector<std::pair<ZarrLayout, std::filesystem::path>> arrays;
  std::vector<std::string> originals;
  for (const auto& [name, key] : std::map<std::string, std::string>{
           {"u", "c/0/0/0"}, {"lift", "c/0"}, {"names", "c/0"}, {"labels", "c/0"}, {"x", "c/0"}}) {
    const std::filesystem::path stored = stored_formats / "flow.zarr" / name;
    std::filesystem::create_directories((std::filesystem::path(folder / name) / key).parent_path());
    originals.push_back(static_cast<char>(arrays.size()) + test::read_file(stored / key));
    arrays.emplace_back(ZarrNode::read(stored).layout, std::filesystem::path(name) / key);
  }
  const auto attempt = [&](const std::string& mutant) {
    require(!mutant.empty(), "empty");
    const auto& [layout, key] = arrays[static_cast<unsigned char>(mutant[0]) % arrays.size()];
    test::write_file(folder / key.string(), mutant.substr(1));
    const ZarrChunks chunks(folder / key.begin()->string(), layout);
    if (layout.texts != ZarrLayout::Texts::none) {
      EXPECT_EQ(std::ssize(chunks.texts()), product(layout.shape));
      return;
    }
    for (const Indices& corner : chunks_under(whole(layout.shape), layout.chunk)) {
      if (const std::optional<Bytes> chunk = chunks.load(corner)) {
        EXPECT_EQ(chunk->size, product(layout.chunk) * layout.type.bytes);
      }
    }
  };
  EXPECT_GT(test::mutate(originals, 9999, attempt, 600), 0);
}

TEST(TimeUnits, CountDaysAsTheirCalendarDoes) {
  const auto days_between = [](const std::string& from, const std::string& to, const std::string& calendar) {
    const auto since = [&](const std::string& date) {
      return TimeUnits::parse("days since " + date, calendar).value_or(TimeUnits());
    };
    return since(to).in(since(from), 0);
  };
  EXPECT_EQ(days_between("1582-10-04", "1582-10-15", "standard"), 1);
  EXPECT_EQ(days_between("1582-10-04", "1582-10-15", "proleptic_gregorian"), 11);
  EXPECT_EQ(days_between("1900-1-1", "1970-01-01 12:00:00.0 UTC", ""), 25567.5);
  EXPECT_EQ(days_between("2000-02-28", "2000-03-01T00:00-6:00", "noleap"), 1.25);
  EXPECT_FALSE(TimeUnits::parse("months since 2000-01-01", ""));
}

TEST(Mutants, OfTimeUnitsAndNames) {
  const auto attempt = [](const std::string& text) {
    std::array<std::string, 3> names{text, text.substr(text.size() / 2), text.substr(0, text.size() * 2 / 3) + "1"};
    std::ranges::sort(names, natural_less);
    EXPECT_FALSE(natural_less(names[2], names[0]) || natural_less(names[1], names[0]) ||
                 natural_less(names[2], names[1]));
    EXPECT_LE(end_before_numbers(text), NumberedName(text).pattern.size() + text.size());
    EXPECT_LE(NumberType::from_numpy(text).bytes, 9);
    const std::optional<TimeUnits> units = TimeUnits::parse(text, "julian");
    require(units.has_value(), "no units");
    EXPECT_TRUE(std::isfinite(units.value_or(TimeUnits()).epoch));
  };
  EXPECT_GT(test::mutate({"hours since 1996-01-05 06:30:15.5 -06:00", "t_-2.50e-01_v1.2.3.h5", ">f8"}, 99, attempt), 0);
}

}  // namespace
}  // namespace whorl::io::detail
