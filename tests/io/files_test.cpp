#include <sys/resource.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/write/field_file.h>
#include <whorl/tests/io/reading.h>

#include <csignal>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;
using test::expect_words;
using Floats = std::vector<float>;

/// Stands in for a full disk: while it lives, no file can grow past this size.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &original_);
    const rlimit lower{.rlim_cur = bytes, .rlim_max = original_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &original_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit original_{};
};

template <class Work>
std::string error_without_room(rlim_t bytes, const Work& work) {
  return test::error_of<Error>([&] {
    const FileSizeLimit limit(bytes);
    work();
  });
}

class Files : public testing::Test {
 protected:
  auto count_files() const { return std::distance(fs::directory_iterator(folder.path()), {}); }

  test::TemporaryFolder folder;
  std::string file = folder / "out";
};

TEST_F(Files, TheOldContentsStayUntilCommit) {
  write_atomically(file, "old");
  {
    const AtomicFile abandoned(file);
    test::write_file(abandoned.temporary_path(), "half");
  }
  EXPECT_EQ(count_files(), 1);
  AtomicFile replacement(file);
  test::write_file(replacement.temporary_path(), "new");
  EXPECT_EQ(read_text(file), "old");
  replacement.commit();
  EXPECT_EQ(read_text(file), "new");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Files, ErrorsNameThePathAndTheCause) {
  expect_words(test::error_of([&] { read_text(file); }), {file, "does not exist"});
  expect_words(test::error_of([&] { read_text(folder.path()); }), {"is a folder"});
  expect_words(test::error_of([&] { write_atomically(folder / "a/b", ""); }), {"folder " + folder / "a", "not exist"});
  expect_words(test::error_of([&] { write_atomically(folder.path(), ""); }), {"is a folder"});
  write_atomically(file, "");
  expect_words(error_without_room(2, [&] { write_atomically(file, "long"); }), {file, "too large"});
  EXPECT_EQ(read_text(file), "");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Files, FieldsReadBackWithDefaultOptions) {
  const std::map<std::string, std::string> text{{"unit", "µm/s"}, {"empty", ""}, {"long", std::string(100'000, 'x')}};
  for (const int dimensions : {1, 2, 3}) {
    const Extent extent{dimensions > 2 ? 2 : 1, dimensions > 1 ? 3 : 1, 4};
    const Shape shape = Shape::of(2, extent, 3);
    const std::vector<double> counted = test::counting({shape.size()});
    const Floats values(counted.begin(), counted.end());
    FieldWriter writer(file, "fields", shape, std::string("zyx").substr(3 - dimensions), text);
    writer.write(1, std::span(values).last(values.size() / 2));
    writer.write(0, std::span(values).first(values.size() / 2));
    writer.commit();

    const Dataset data({.paths = {file}});
    EXPECT_EQ(data.selection().axes, (std::array{"ncx", "ncyx", "nczyx"}.at(dimensions - 1)));
    EXPECT_EQ(data.common_extent(), extent);
    EXPECT_EQ(test::read_all(data), values);
    auto attributes = read_text_attributes(file);
    EXPECT_EQ(attributes.extract("whorl_format_version").mapped(), "2");
    EXPECT_EQ(attributes, text);
  }
}

TEST_F(Files, UnfinishedFieldsLeaveNothing) {
  const Shape shape{.n = 2, .w = 3000};
  {
    FieldWriter writer(file, "fields", shape, "x");
    writer.write(0, Floats(3000));
    EXPECT_THROW(writer.write(2, Floats(3000)), InputError);
    EXPECT_THROW(writer.write(1, Floats(2999)), InputError);
    expect_words(error_without_room(100, [&] { writer.write(1, Floats(3000)); }), {file, "too large"});
    expect_words(test::error_of<Error>([&] { writer.commit(); }), {"sample 1 was never written"});
    EXPECT_FALSE(fs::exists(file));
  }
  expect_words(error_without_room(5000, [&] { const FieldWriter writer(file, "fields", shape, "x"); }), {"too large"});
  EXPECT_THROW(FieldWriter(file, "fields", {.d = 2}, "yx"), InputError);
  EXPECT_EQ(count_files(), 0);
}

TEST_F(Files, ANewerFormatIsRefused) {
  FieldWriter writer(file, "latent", {}, "x");
  writer.write(0, Floats{1});
  writer.commit();
  {
    const auto lock = hdf5::lock();
    const hdf5::Handle root(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    const hdf5::Handle version(H5Aopen(*root, "whorl_format_version", H5P_DEFAULT));
    const int newer = 99;
    ASSERT_GE(H5Awrite(*version, H5T_NATIVE_INT, &newer), 0);
  }
  expect_words(test::error_of([&] { read_text_attributes(file); }), {file, "version 99", "Update Whorl"});
}

}  // namespace
}  // namespace whorl::io
