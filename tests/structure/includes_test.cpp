// Who may include what.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <whorl/tests/support/files.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <vector>

namespace whorl {
namespace {

namespace fs = std::filesystem;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

const std::map<std::string, std::set<std::string>> may_include{
    {"core", {"core"}},
    {"kernels", {"core", "kernels"}},
    {"io", {"core", "kernels", "io"}},
    {"dist", {"core", "kernels", "dist"}},
    {"physics", {"core", "io", "physics"}},
    {"nn", {"core", "kernels", "io", "dist", "physics", "nn"}},
    {"codec", {"core", "kernels", "io", "dist", "physics", "nn", "codec"}},
    {"capi", {"core", "kernels", "io", "nn", "capi"}},
    {"apps", {"core", "kernels", "io", "dist", "physics", "nn", "codec", "capi", "apps", "whorl.h"}},
};

struct Include {
  std::string name;
  fs::path own_file;  ///< From the root of the tree. Empty for another library's header.
};

std::vector<Include> includes_of(const fs::path& root, const fs::path& file) {
  std::ifstream lines(root / file);
  EXPECT_TRUE(lines) << "cannot read " << file;
  std::vector<Include> includes;
  for (std::string line; std::getline(lines, line);) {
    std::erase(line, ' ');
    if (!line.starts_with("#include")) continue;
    const std::size_t open = line.find_first_of("<\"");
    const std::string name = line.substr(open + 1, line.find_first_of(">\"", open + 1) - open - 1);
    fs::path own_file;
    if (name.starts_with("whorl/")) {
      own_file = name.substr(name.find('/') + 1);
    } else if (fs::is_regular_file(root / file.parent_path() / name)) {
      own_file = file.parent_path() / name;
    }
    includes.push_back({name, own_file.lexically_normal()});
  }
  return includes;
}

std::vector<std::string> includes_against_the_layers(const fs::path& root) {
  const std::set<fs::path> code{".h", ".cpp", ".cuh", ".cu"};
  std::vector<std::string> found;
  for (const auto& [layer, allowed] : may_include) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / layer)) {
      if (!code.contains(entry.path().extension())) continue;
      const fs::path file = entry.path().lexically_relative(root);
      for (const Include& include : includes_of(root, file)) {
        if (include.own_file.empty() || allowed.contains(*include.own_file.begin())) continue;
        // The labs are graded in the emulator.
        if (file.string().starts_with("apps/labs/") && include.name.starts_with("whorl/tests/emulator/")) continue;
        found.push_back(file.string() + " includes " + include.name);
      }
    }
  }
  return found;
}

/// Only the standard library's headers have neither a folder nor an extension, so this needs no list of libraries.
std::vector<std::string> libraries_reached_from_the_umbrella(const fs::path& root) {
  std::vector<std::string> found;
  std::vector<fs::path> reached{"whorl.h"};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const Include& include : includes_of(root, reached[next])) {
      if (!include.own_file.empty()) {
        if (std::ranges::find(reached, include.own_file) == reached.end()) reached.push_back(include.own_file);
      } else if (include.name.find_first_of("./") != std::string::npos) {
        found.push_back(reached[next].string() + " includes " + include.name);
      }
    }
  }
  return found;
}

TEST(Structure, EachLayerIncludesOnlyThoseBeneathIt) {
  EXPECT_THAT(includes_against_the_layers(test::source_folder()), IsEmpty());
}

TEST(Structure, PublicHeadersNeedOnlyTheStandardLibrary) {
  EXPECT_THAT(libraries_reached_from_the_umbrella(test::source_folder()), IsEmpty());
}

TEST(Structure, PlantedViolationsAreFound) {
  const test::TemporaryFolder tree;
  for (const auto& [layer, allowed] : may_include) fs::create_directory(tree / layer);
  test::write_file(tree / "whorl.h", "#include <whorl/nn/train/fit.h>\n#include <vector>\n");
  test::write_file(tree / "nn/train/fit.h", "#include <whorl/dist/ranks/world.h>\n");
  test::write_file(tree / "dist/ranks/world.h", "#  include <mpi.h>\n#include <whorl/io/loading/loader.h>\n");
  test::write_file(tree / "io/loading/loader.h", "#include <hdf5.h>  // hid_t\n");
  test::write_file(tree / "core/pool.cu", "#include \"../nn/train/fit.h\"\n#include <cuda_runtime.h>\n");

  EXPECT_THAT(includes_against_the_layers(tree.path()),
              UnorderedElementsAre("core/pool.cu includes ../nn/train/fit.h",
                                   "dist/ranks/world.h includes whorl/io/loading/loader.h"));
  EXPECT_THAT(libraries_reached_from_the_umbrella(tree.path()),
              UnorderedElementsAre("dist/ranks/world.h includes mpi.h", "io/loading/loader.h includes hdf5.h"));
}

}  // namespace
}  // namespace whorl
