// Timing the reading of batches.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/bench/printout.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct BenchReadOptions {
  io::Selection data;
  std::optional<Index> batch;  ///< Over all ranks. Default: 16 samples a rank, or about 64 MiB.
  std::vector<Index> crop;
  bool no_shuffle = false;
  std::optional<Index> threads;
  Index epochs = 1;
  double seconds = 5;  ///< Reading stops after this long, even if the epochs are not over.
  bool cold = false;   ///< Drops the files from the system's cache first, to time the disk.
};

/// Returns the table of these options, which refers to them.
Usage usage_of(BenchReadOptions& options);

/// Returns the loader's rate, beside that of one plain read of the same files.
Printout bench_read(const Context& context, const BenchReadOptions& options);

}  // namespace whorl::workflows
