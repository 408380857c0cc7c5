// Standing in for a solver: arrays in any layout and place, and a run to apply to them.
#pragma once

#include <whorl/capi/whorl_c.h>
#include <whorl/core/tensor.h>
#include <whorl/tests/apps/program.h>

#include <map>

namespace whorl::test {

struct Layout {
  std::string axes;
  int type = WHORL_FLOAT;
  int order = WHORL_C_ORDER;
  Index ghosts = 0;  ///< At both ends of each axis.
  Device device;
};

/// Starts full of `filler`.
class SolverArray {
 public:
  static constexpr float filler = -77;

  /// `shape` goes with the layout's axes.
  SolverArray(Layout layout, const std::vector<Index>& shape);

  /// In the order in which `Program::values_in` gives a file's: n, t, z, y, x, c. `get` also checks the ghost cells.
  void set(const std::vector<double>& values) const;
  void set(const std::vector<float>& values) const { set(std::vector<double>(values.begin(), values.end())); }
  std::vector<float> get() const;

  const Tensor& memory() const { return memory_; }
  whorl_array c() const;

 private:
  Layout layout_;
  whorl_array array_{};
  Tensor memory_;
  std::vector<Index> places_;  // of each value
};

using Operation = int (*)(whorl_model*, const whorl_array*, const whorl_array*);

testing::AssertionResult is_ok(int status);
testing::AssertionResult is_refused(int status, const std::string& words, int expected = WHORL_BAD_INPUT);

/// Within a share of each value's channel's range, or else within float32's rounding. NaN matches NaN.
void expect_close(const std::vector<float>& given, const std::vector<float>& expected, Index channels,
                  double share = 2e-5);

// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture a parameter
class Solver : public Program, public testing::WithParamInterface<Device> {
 protected:
  ~Solver() override { whorl_free(model); }

  /// Trains into "run", and loads that on the test's device.
  void train_and_load(const std::string& flags, const std::string& data = "--data flow.h5 --fields u,v --axes tyx");
  void load(const std::string& precision = "fp32", int threads = 0);
  /// On the test's device.
  Outcome apply_command(const std::string& arguments, const std::string& precision = "fp32") const;

  int call(Operation operation, const SolverArray& from, const SolverArray& to) const;
  std::string described(const char* key) const;
  /// For the output of `input`. `frames` replaces the size along t.
  SolverArray output_for(const SolverArray& input, const Layout& layout, Index frames = 1) const;

  /// The host, and the test's device if that is another.
  static std::vector<Device> places();
  static std::string device_name() { return GetParam().is_cuda() ? "cuda" : "cpu"; }

  /// Trains on the examples' Taylor-Green vortex, cut into `slabs`. An example must print what `whorl eval` does.
  void expect_example_agrees(const std::string& program, Index slabs, int ranks);

  whorl_model* model = nullptr;
};

/// A size for each letter, in the letters' order.
std::vector<Index> shape_for(const std::string& axes, const std::map<char, Index>& sizes);

}  // namespace whorl::test
