#include <fmt/format.h>
#include <sys/wait.h>
#include <whorl/io/select/dataset.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>
#include <cstdlib>

namespace whorl::test {

testing::AssertionResult succeeds(const Outcome& outcome) {
  return testing::AssertionResult(outcome.status == 0) << "status " << outcome.status << ":\n" << outcome.log;
}

testing::AssertionResult fails(const Outcome& outcome, const std::string& words, int status) {
  const std::size_t error = outcome.log.find("Error: ");
  const bool once = error != std::string::npos && error == outcome.log.rfind("Error: ");
  return testing::AssertionResult(outcome.status == status && once &&
                                  outcome.log.find(words, error) != std::string::npos)
         << "status " << outcome.status << ", looking for \"" << words << "\":\n"
         << outcome.log;
}

Program::Program() {
  write_waves("flow.h5", 12, 10, 14);
  write_waves("unseen.h5", 5, 10, 14, 0.35);
}

Outcome Program::run(const std::string& name, const std::string& arguments, int ranks,
                     const std::string& environment) const {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  const std::string launcher =
      ranks > 0 ? fmt::format("env {} '{}' -n {}", WHORL_MPI_LEAKS,
                              std::filesystem::exists(WHORL_MPIEXEC) ? WHORL_MPIEXEC : "mpiexec", ranks)
                : "";
  const std::string command =
      fmt::format("cd '{}' && {} timeout 120 {} '{}' {} >'{}' 2>'{}' </dev/null", folder.path().string(), environment,
                  launcher, program, arguments, logs_ / "out", logs_ / "log");
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): the test's own words
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(logs_ / "out"), read_file(logs_ / "log")};
}

Outcome Program::train(const std::string& flags, int ranks) const {
  return whorl("train --data flow.h5 --fields u,v --axes tyx --device cpu " + flags, ranks);
}

void Program::write_waves(const std::string& name, Index samples, Index height, Index width, double start) const {
  std::vector<double> u;
  std::vector<double> v;
  for (Index i = 0; i < samples * height * width; ++i) {
    const auto [t, y, x] = std::array{i / (height * width), i / width % height, i % width};
    const double phase = start + 0.7 * static_cast<double>(t) + 0.4 * static_cast<double>(x);
    u.push_back(100 + 3 * std::sin(phase + 0.3 * static_cast<double>(y)));
    v.push_back(0.5 * std::cos(phase - 0.2 * static_cast<double>(y)));
  }
  write_hdf5(folder / name, "u", {samples, height, width}, u);
  write_hdf5(folder / name, "v", {samples, height, width}, v);
}

std::vector<float> Program::logged(const std::string& run, const std::string& key) const {
  std::vector<float> values;
  std::istringstream lines(text_of(run + "/metrics.jsonl"));
  for (std::string line; std::getline(lines, line);) {
    const auto entry = nlohmann::json::parse(line);
    if (entry.contains(key)) values.push_back(entry[key]);
  }
  return values;
}

std::vector<float> Program::values_in(const std::string& name, const std::vector<std::string>& fields,
                                      const std::string& axes) const {
  const io::Dataset data({.paths = {folder / name}, .fields = fields, .axes = axes});
  std::vector<float> values;
  for (Index sample = 0; sample < data.size(); ++sample) {
    data.scan(sample, [&](std::span<const double> piece) { values.insert(values.end(), piece.begin(), piece.end()); });
  }
  return values;
}

}  // namespace whorl::test
