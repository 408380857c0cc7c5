// Running `whorl` as a user would, in a folder of its own.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace whorl::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string log;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// Checks that the exit status is 0, and shows the log if it is not.
testing::AssertionResult succeeds(const Outcome& outcome);

/// Checks for this exit status and for exactly one error message, which must hold these words.
testing::AssertionResult fails(const Outcome& outcome, const std::string& words, int status = 2);

/// Flags that switch off every refinement of training, so that a test can compute the expected result.
inline constexpr const char* plain_flags =
    " --optimizer sgd --momentum 0 --weight-decay 0 --clip 0 --schedule constant --warmup 0 --loss mse"
    " --normalize none --augment none --no-shuffle --validation 0 --precision fp32";

/// The folder starts with flow.h5 (12 samples) and unseen.h5 (5). Both hold travelling waves `u` and `v` of 10 x 14.
class Program : public testing::Test {
 protected:
  Program();

  /// `arguments` are shell words, and `environment` holds assignments that go before the command.
  Outcome run(const std::string& name, const std::string& arguments, int ranks = 0,
              const std::string& environment = "") const;
  Outcome whorl(const std::string& arguments, int ranks = 0, const std::string& environment = "") const {
    return run("whorl", arguments, ranks, environment);
  }

  /// Trains on flow.h5 and the CPU, unless the flags say otherwise.
  Outcome train(const std::string& flags, int ranks = 0) const;

  void write_waves(const std::string& name, Index samples, Index height, Index width, double start = 0) const;
  std::string text_of(const std::string& name) const { return read_file(folder / name); }
  bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }

  /// Returns the values of one key in a run's metrics.jsonl.
  std::vector<float> logged(const std::string& run, const std::string& key) const;
  /// Returns all of a file's values, channels last.
  std::vector<float> values_in(const std::string& name, const std::vector<std::string>& fields = {},
                               const std::string& axes = "") const;

  TemporaryFolder folder;

 private:
  TemporaryFolder logs_;
};

}  // namespace whorl::test
