// Trying a student's row of a kernel's table.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/table.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace whorl::labs {

/// One call of a kernel, which can be made on any device. Its first operand is its subject, and its last its result.
struct KernelCase {
  /// The operands of `args` are `described`. They are named as in the handout, in the order of `operands()`.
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

  /// Noise in the inputs and in a result that is added to, and otherwise NaN. Absent operands are undefined.
  std::vector<Tensor> tensors_on(Device device) const;

  /// The student's row, once it is known to take this call.
  kernels::Table::Row& row_for(const kernels::Call& call, std::string_view variant) const;

  using Use = std::function<void(const kernels::Call&)>;

  std::string description;
  std::string kernel;
  std::vector<std::string> names;
  std::vector<kernels::Operand> operands;
  std::function<void(const std::vector<Tensor>&, const Use&)> with_call;
  float mean = 0;           ///< Of the subject's values.
  double tolerance = 1e-4;  ///< Of each result, plus that of a typical one.
  std::string hint;         ///< For wrong values.
};

/// What a student's kernels did with one piece of memory.
struct Traffic {
  Index bytes_read = 0;
  Index bytes_written = 0;
  // Only for the subject, and only if asked for:
  Index sectors_read = 0;  ///< Of 32 bytes, counted anew for each load of a warp.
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

/// Whether `time_row` is only dry-run, and so should get a small case.
bool is_dry_run();

}  // namespace whorl::labs
