// Runs whorl-les as a user would, and reads what it wrote.
#include <fmt/format.h>
#include <hdf5.h>
#include <sys/wait.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <cmath>
#include <cstdlib>
#include <numbers>
#include <vector>

namespace whorl::les {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Program : public testing::Test {
 protected:
  /// Returns the exit status.
  int run(const std::string& flags) {
    const fs::path program = fs::read_symlink("/proc/self/exe").replace_filename("whorl-les");
    const std::string command =
        fmt::format("cd '{}' && '{}' {} >'{}' 2>&1", folder.path().string(), program.string(), flags, logs / "log");
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): the test's own words
    log = test::read_file(logs / "log");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  test::TemporaryFolder folder;
  test::TemporaryFolder logs;
  std::string log;
};

struct DataSet {
  std::vector<hsize_t> shape;
  std::vector<double> values;
  bool is_float32 = false;
};

DataSet read_data_set(hid_t file, const char* name) {
  const hid_t id = H5Dopen2(file, name, H5P_DEFAULT);
  const hid_t space = H5Dget_space(id);
  const hid_t type = H5Dget_type(id);
  DataSet data{std::vector<hsize_t>(H5Sget_simple_extent_ndims(space)),
               std::vector<double>(H5Sget_simple_extent_npoints(space)), H5Tequal(type, H5T_IEEE_F32LE) > 0};
  H5Sget_simple_extent_dims(space, data.shape.data(), nullptr);
  H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, data.values.data());
  for (const hid_t opened : {type, space, id}) H5Idec_ref(opened);
  return data;
}

double read_number(hid_t file, const char* name) {
  double value = NAN;
  const hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
  H5Aread(attribute, H5T_NATIVE_DOUBLE, &value);
  H5Aclose(attribute);
  return value;
}

std::string read_text(hid_t file, const char* owner, const char* name) {
  char* characters = nullptr;
  const hid_t attribute = H5Aopen_by_name(file, owner, name, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t type = H5Aget_type(attribute);
  H5Aread(attribute, type, static_cast<void*>(&characters));
  std::string text = characters != nullptr ? characters : "";
  H5free_memory(characters);
  for (const hid_t opened : {type, attribute}) H5Idec_ref(opened);
  return text;
}

TEST_F(Program, WritesSnapshotsWithTheirAxesAndSettings) {
  ASSERT_EQ(run("--out flow.h5 --size 8 --initial taylor-green --smagorinsky 0 --viscosity 0.5 --spin-up 0 "
                "--snapshots 3 --interval 0.001"),
            0)
      << log;
  const hid_t file = H5Fopen((folder / "flow.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  ASSERT_GE(file, 0);
  EXPECT_EQ(read_text(file, "/", "format"), "whorl-les");
  EXPECT_EQ(read_number(file, "format_version"), 1);
  EXPECT_EQ(read_number(file, "viscosity"), 0.5);
  EXPECT_EQ(read_number(file, "power"), 0);
  EXPECT_THAT(read_data_set(file, "t").values, ElementsAre(0, 0.001, 0.002));

  const std::vector<double> x = read_data_set(file, "x").values;
  EXPECT_DOUBLE_EQ(x.at(4), std::numbers::pi);
  EXPECT_EQ(read_data_set(file, "y").values, x);
  EXPECT_EQ(read_data_set(file, "z").values, x);
  for (const char* name : {"u", "v", "w"}) {
    const DataSet component = read_data_set(file, name);
    ASSERT_THAT(component.shape, ElementsAre(3, 8, 8, 8));
    EXPECT_TRUE(component.is_float32);
    EXPECT_EQ(read_text(file, name, "axes"), "tzyx");
  }

  const std::vector<double> u = read_data_set(file, "u").values;
  const std::vector<double> v = read_data_set(file, "v").values;
  for (std::size_t i = 0; i < u.size(); ++i) {
    const std::size_t snapshot = i / 512;
    const double amplitude = std::exp(-1.5e-3 * static_cast<double>(snapshot)) * std::cos(x[i / 64 % 8]);
    ASSERT_NEAR(u[i], amplitude * std::sin(x[i % 8]) * std::cos(x[i / 8 % 8]), 3e-4);
    ASSERT_NEAR(v[i], -amplitude * std::cos(x[i % 8]) * std::sin(x[i / 8 % 8]), 3e-4);
  }
  H5Fclose(file);
}

TEST_F(Program, ReplacesAFileOnlyWhenToldTo) {
  const std::string flags = "--out flow.h5 --size 8 --spin-up 0 --snapshots 1";
  test::write_file(folder / "flow.h5", "precious");
  EXPECT_EQ(run(flags), 2);
  EXPECT_THAT(log, HasSubstr("--overwrite"));
  EXPECT_EQ(test::read_file(folder / "flow.h5"), "precious");
  EXPECT_EQ(run(flags + " --overwrite"), 0);
  EXPECT_EQ(test::read_file(folder / "flow.h5").substr(1, 3), "HDF");
}

TEST_F(Program, NamesTheFlagWithABadValue) {
  for (const std::string flag :
       {"--size 15", "--size 0", "--size big", "--size 100000", "--size 4000000000", "--snapshots 0",
        "--snapshots 1000000000000", "--interval 0", "--viscosity -1", "--power nan", "--smagorinsky -0.1", "--cfl 0",
        "--spin-up inf", "--initial vortex", "--threads 0", "--colour red"}) {
    EXPECT_EQ(run("--out flow.h5 " + flag), 2) << flag;
    EXPECT_THAT(log, HasSubstr(flag.substr(0, flag.find(' '))));
  }
  EXPECT_EQ(run("--out absent/flow.h5"), 2);
  EXPECT_THAT(log, HasSubstr("absent/flow.h5"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Program, ReportsABlowUpAndLeavesNoFile) {
  EXPECT_EQ(run("--out flow.h5 --size 16 --smagorinsky 0 --viscosity 0.001 --cfl 6"), 1);
  EXPECT_THAT(log, HasSubstr("blew up"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Program, WarnsOfADirectSimulationThatIsNotResolved) {
  const std::string flags = "--out flow.h5 --overwrite --size 16 --smagorinsky 0 --spin-up 1 --snapshots 1";
  EXPECT_EQ(run(flags), 0);
  EXPECT_THAT(log, testing::Not(HasSubstr("Warning")));
  EXPECT_EQ(run(flags + " --viscosity 0.001"), 0);
  EXPECT_THAT(log, HasSubstr("Warning"));
}

TEST_F(Program, HelpsWithAnExample) {
  EXPECT_EQ(run("--help"), 0);
  EXPECT_THAT(log, HasSubstr("whorl-les --out"));
}

}  // namespace
}  // namespace whorl::les
