// Checks and times a student's variant of a kernel.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/table.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace whorl::labs {

/// One call of a kernel, which can run on any device. The first operand is the subject, and the last is the result.
struct KernelCase {
  /// Make the operands of `args` with `described`. `names` has their names in the handout, in the order of
  /// `operands()`.
  template <class Args>
  KernelCase(std::string description, const Args& args, std::vector<std::string> names)
      : description(std::move(description)),
        kernel(Args::name),
        names(std::move(names)),
        operands(kernels::signature_of<Args>().operands(&args)),
        with_call([args](const std::vector<Tensor>& tensors, const Use& use) {
          Args bound = args;
          auto next = tensors.begin();
          kernels::for_each_operand(bound, [&](View& operand) { operand = (next++)->view(); });
          use({.args = &bound, .subject = bound.subject(), .signature = kernels::signature_of<Args>()});
        }) {}

  /// Returns the operands: random for inputs and for a result that accumulates, and otherwise NaN. Absent operands are
  /// undefined.
  std::vector<Tensor> tensors_on(Device device) const;

  /// Returns the student's variant, after checking that it supports this call.
  kernels::Table::Row& row_for(const kernels::Call& call, std::string_view variant) const;

  using Use = std::function<void(const kernels::Call&)>;

  std::string description;
  std::string kernel;
  std::vector<std::string> names;
  std::vector<kernels::Operand> operands;
  std::function<void(const std::vector<Tensor>&, const Use&)> with_call;
  float mean = 0;           ///< The mean of the subject's values.
  double tolerance = 1e-4;  ///< Relative to each result's magnitude plus a typical magnitude.
  std::string hint;         ///< Shown to the student if values are wrong.
};

/// The accesses that a student's kernels made to one buffer.
struct Traffic {
  Index bytes_read = 0;
  Index bytes_written = 0;
  // These are measured only for the subject, and only with `follow_warps`:
  Index sectors_read = 0;  ///< The 32-byte sectors, counted separately for each load of a warp.
  Index most_bytes_by_one_thread = 0;
};

struct Conduct {
  std::map<std::string, Traffic> traffic;  ///< By operand, and "scratch".
  Index matrix_instructions = 0;
};

/// Runs the row in the emulator, and rejects races, overruns and wrong values.
Conduct check_row(std::string_view variant, const KernelCase& trial, bool follow_warps = false);

/// Runs the row on a GPU, checks it against Whorl's kernel, and reports its time, its cost and the GPU's ceilings.
/// On an emulated GPU it reports no times.
void time_row(std::string_view variant, const KernelCase& trial);

/// Returns whether `time_row` runs in the emulator, where it should get a small case.
bool is_dry_run();

}  // namespace whorl::labs
