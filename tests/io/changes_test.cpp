// Damage to a stored model, and data that changes under a reader or between two of them.
#include <whorl/core/random.h>
#include <whorl/io/loading/loader.h>
#include <whorl/io/select/digests.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/tests/io/reading.h>

#include <thread>

namespace whorl::io {
namespace {

std::string small_model() {
  return to_safetensors({.tensors = {{"bias", {{2}, {0, NAN}}}, {"weight", {{2, 3}, {1, 2, 3, 4, 5, 6}}}},
                         .metadata = {{"architecture", R"({"stride": 2})"}, {"step", "10"}}});
}

std::string with_text_replaced(std::string bytes, const std::string& from, const std::string& to) {
  return bytes.replace(bytes.find(from), from.size(), to);
}

TEST(TensorChecksum, NoticesEveryFlippedBit) {
  const std::string intact = small_model();
  EXPECT_EQ(parse_safetensors(intact, "it").tensors.size(), 2);
  for (std::size_t bit = 0; bit < 8 * intact.size(); ++bit) {
    std::string damaged = intact;
    damaged[bit / 8] = static_cast<char>(static_cast<unsigned char>(damaged[bit / 8]) ^ (1U << (bit % 8)));
    EXPECT_THAT(test::error_of([&] { parse_safetensors(damaged, "it"); }), Not(testing::HasSubstr("newer"))) << bit;
  }
}

TEST(TensorChecksum, NoticesOtherShapesAndSaysHowToEditAModel) {
  const std::string edited = with_text_replaced(small_model(), "[2,3]", "[3,2]");
  test::expect_words(test::error_of([&] { parse_safetensors(edited, "it"); }),
                     {"it is damaged", "without the metadata whorl_checksum and whorl_format_version"});
  const std::string unsigned_copy = with_text_replaced(edited, "whorl_checksum", "other_metadata");
  EXPECT_THROW(parse_safetensors(unsigned_copy, "it"), InputError);
  const std::string plain = with_text_replaced(unsigned_copy, "whorl_format", "other_format");
  EXPECT_EQ(parse_safetensors(plain, "it").tensors.at("weight").shape, (std::vector<Index>{3, 2}));
}

TEST(TensorChecksum, TellsANewerFormatFromDamage) {
  const std::string newer = with_text_replaced(small_model(), R"(version":"2)", R"(version":"4)");
  test::expect_words(test::error_of([&] { parse_safetensors(with_text_replaced(newer, "step", "turn"), "it"); }),
                     {"version 4", "Use a newer Whorl"});
}

class ChangedInput : public testing::TestWithParam<bool> {
 protected:
  /// Rewrites the file in place, and gives it its old size and modification time.
  void rewrite(double first) const {
    const auto time = std::filesystem::last_write_time(file);
    const std::string bytes = test::read_file(file);
    const auto later = std::chrono::system_clock::now() + std::chrono::milliseconds(20);
    std::filesystem::remove(folder / "new.h5");
    std::string fresh = test::read_file(test::write_counting(folder / "new.h5", "u", {8, 4}, first, storage));
    fresh.resize(bytes.size());
    std::this_thread::sleep_until(later);  // for the file system's clock to advance
    test::write_file(file, fresh);
    std::filesystem::last_write_time(file, time);
  }

  void SetUp() override { test::write_file(file, test::read_file(file) + std::string(1000, '\0')); }

  test::TemporaryFolder folder;
  test::Storage storage{.axes = "tx", .chunk = GetParam() ? std::vector<Index>{8, 4} : std::vector<Index>()};
  std::string file = test::write_counting(folder / "flow.h5", "u", {8, 4}, 0, storage);
};

TEST_P(ChangedInput, IsNoticedByTheNextReadEvenFromTheCache) {
  const std::vector<std::function<void()>> changes{
      [&] { rewrite(100); }, [&] { std::filesystem::resize_file(file, std::filesystem::file_size(file) + 1); },
      [&] { std::filesystem::rename(test::write_counting(folder / "b.h5", "u", {8, 4}, 7, storage), file); },
      [&] { std::filesystem::resize_file(file, 100); }};
  for (const auto& change : changes) {
    const Dataset data({.paths = {file}});
    const Dataset hashed({.paths = {file}});
    const Dataset unread({.paths = {file}});
    hashed.fingerprint();
    for (const Dataset& each : {data, hashed}) test::read_all(each);
    change();
    for (const Dataset& each : {data, hashed, unread})
      test::expect_words(test::error_of([&] { test::read_sample(each, 1); }), {file + " changed while it was in use"});
  }
}

TEST_P(ChangedInput, StopsALoaderAndTheCommitOfAnOutput) {
  const OutputScope command;
  const Dataset data({.paths = {file}});
  Loader loader(data, Device::cpu(), {.batch = 2});
  AtomicFile output(folder / "out");
  loader.batch(0, 0);
  rewrite(100);
  EXPECT_THROW(loader.batch(0, 2), InputError);
  EXPECT_THROW(output.commit(), InputError);
}

TEST_P(ChangedInput, DoesNotIncludeHashedDataThatKeepsItsValues) {
  const Dataset data({.paths = {file}});
  data.fingerprint();
  const std::vector<float> before = test::read_all(data);
  rewrite(0);
  EXPECT_EQ(test::read_all(data), before);
  std::filesystem::last_write_time(file, std::filesystem::last_write_time(file) + std::chrono::hours(1));
  EXPECT_NO_THROW(data.require_unchanged());
  rewrite(1);
  EXPECT_THROW(data.require_unchanged(), InputError);
}

INSTANTIATE_TEST_SUITE_P(PlainAndCompressed, ChangedInput, testing::Bool());

TEST(Fingerprint, CoversEveryValueInFullPrecisionButNotTheStorage) {
  const test::TemporaryFolder folder;
  const std::vector<Index> shape{700, 21, 20};
  const std::vector<double> values = test::counting(shape);
  int files = 0;
  const auto open = [&](const std::vector<double>& stored, const test::Storage& storage, const std::string& slice) {
    const std::string file = folder / std::to_string(++files);
    test::write_hdf5(file, "u", shape, stored, storage);
    return Dataset({.paths = {file}, .axes = "tyx", .slice = slice});
  };
  for (const std::string slice : {"", "3:,1::3,::2"}) {
    const std::string original = open(values, {}, slice).fingerprint();
    EXPECT_EQ(open(values, {.type = test::StoredType::float64, .chunk = {300, 8, 7}}, slice).fingerprint(), original);
    std::vector<double> changed = values;
    changed[(3 + Random(1).below(slice.size(), 697)) * 420 + 4 * 20 + 6] += 1e-6;
    EXPECT_NE(open(changed, {.type = test::StoredType::float64}, slice).fingerprint(), original);
  }

  const Dataset data = open(values, {}, "");
  const std::vector<std::uint64_t> unknown{0};
  const auto term = [&](Shard shard) { return data.digests().compute(unknown, shard).front(); };
  EXPECT_NE(term({0, 2}), 0);
  EXPECT_NE(term({1, 2}), 0);
  EXPECT_EQ(term({0, 2}) + term({1, 2}), term({}));
}

}  // namespace
}  // namespace whorl::io
