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
    {"workflows", {"core", "kernels", "io", "dist", "physics", "nn", "codec", "workflows"}},
    {"capi", {"core", "kernels", "io", "nn", "capi"}},
    {"python", {"core", "io", "dist", "nn", "workflows", "capi", "python"}},
    {"emulator", {"core", "emulator"}},
    {"apps",
     {"core", "kernels", "io", "dist", "physics", "nn", "codec", "workflows", "capi", "apps", "whorl.h", "cli.h"}},
};

/// A layer's subfolders, each of which may include only those before it.
const std::map<std::string, std::vector<std::string>> subfolders{
    {"core", {"backend", "memory"}},
    {"io", {"support", "layouts", "storage", "select", "loading", "write", "restore", "images", "store", "online"}},
    {"dist", {"ranks", "collectives", "parallel"}},
    {"nn", {"modules", "ops", "losses", "optim", "models", "train", "infer"}},
    {"codec", {"entropy", "grid", "multiscale", "values", "learned", "version_2", "archive"}},
    {"workflows",
     {"support", "options", "data", "runs", "archive", "inspect", "infer", "report", "dynamics", "tasks", "train",
      "search", "bench"}},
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

/// Returns the paths from the root of the tree.
std::vector<fs::path> code_in(const fs::path& root, const std::string& layer) {
  const std::set<fs::path> extensions{".h", ".cpp", ".cuh", ".cu"};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / layer)) {
    if (extensions.contains(entry.path().extension())) files.push_back(entry.path().lexically_relative(root));
  }
  return files;
}

std::vector<std::string> includes_against_the_layers(const fs::path& root) {
  std::vector<std::string> found;
  for (const auto& [layer, allowed] : may_include) {
    for (const fs::path& file : code_in(root, layer)) {
      for (const Include& include : includes_of(root, file)) {
        if (include.own_file.empty() || allowed.contains(*include.own_file.begin())) continue;
        // The labs are graded in the emulator.
        if (file.string().starts_with("apps/labs/") && include.name.starts_with("whorl/emulator/")) continue;
        found.push_back(file.string() + " includes " + include.name);
      }
    }
  }
  return found;
}

/// Returns "ops" for nn/ops/conv.h, and an empty name for a file at the top of its layer.
std::string subfolder_of(const fs::path& file) {
  return std::distance(file.begin(), file.end()) > 2 ? *std::next(file.begin()) : "";
}

std::vector<std::string> includes_against_the_subfolders(const fs::path& root) {
  std::vector<std::string> found;
  for (const auto& [layer, order] : subfolders) {
    for (const fs::path& file : code_in(root, layer)) {
      const auto own = std::ranges::find(order, subfolder_of(file));
      if (own == order.end()) {
        // The top of core holds the types that everything uses, such as Tensor and Shape.
        if (file.parent_path() != "core") found.push_back(file.string() + " is in no listed subfolder");
        continue;
      }
      for (const Include& include : includes_of(root, file)) {
        if (!include.own_file.string().starts_with(layer + "/")) continue;
        if (std::find(own + 1, order.end(), subfolder_of(include.own_file)) != order.end())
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

TEST(Structure, EachSubfolderIncludesOnlyThoseBeforeIt) {
  EXPECT_THAT(includes_against_the_subfolders(test::source_folder()), IsEmpty());
}

TEST(Structure, PublicHeadersNeedOnlyTheStandardLibrary) {
  EXPECT_THAT(libraries_reached_from_the_umbrella(test::source_folder()), IsEmpty());
}

TEST(Structure, PlantedViolationsAreFound) {
  const test::TemporaryFolder tree;
  for (const auto& [layer, allowed] : may_include) fs::create_directory(tree / layer);
  const auto plant = [&](const std::string& file, const std::string& text) {
    fs::create_directories((tree.path() / file).parent_path());
    test::write_file(tree / file, text);
  };
  plant("whorl.h", "#include <whorl/nn/train/fit.h>\n#include <vector>\n");
  plant("nn/train/fit.h", "#include <whorl/dist/ranks/world.h>\n#include <whorl/nn/ops/conv.h>\n");
  plant("nn/ops/conv.h", "#include <whorl/nn/train/fit.h>\n");
  plant("nn/stray.h", "");
  plant("dist/ranks/world.h", "#  include <mpi.h>\n#include <whorl/io/loading/loader.h>\n");
  plant("io/loading/loader.h", "#include <hdf5.h>  // hid_t\n");
  plant("core/pool.cu", "#include \"../nn/train/fit.h\"\n#include <cuda_runtime.h>\n");

  EXPECT_THAT(includes_against_the_layers(tree.path()),
              UnorderedElementsAre("core/pool.cu includes ../nn/train/fit.h",
                                   "dist/ranks/world.h includes whorl/io/loading/loader.h"));
  EXPECT_THAT(
      includes_against_the_subfolders(tree.path()),
      UnorderedElementsAre("nn/ops/conv.h includes whorl/nn/train/fit.h", "nn/stray.h is in no listed subfolder"));
  EXPECT_THAT(libraries_reached_from_the_umbrella(tree.path()),
              UnorderedElementsAre("dist/ranks/world.h includes mpi.h", "io/loading/loader.h includes hdf5.h"));
}

}  // namespace
}  // namespace whorl
