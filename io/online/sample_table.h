#pragma once

#include <whorl/io/online/sample.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io {

namespace detail {

struct TableRows;

}  // namespace detail

/// Samples in memory, seen as a Dataset, so that all that works on files works on them.
class SampleTable {
 public:
  /// Of `reading`, the fields name the channels, and the axes are those of the tensors that were unpacked.
  SampleTable(std::vector<Sample> samples, const SampleShape& shape, const Selection& reading);

  /// It and its copies can be read while the table lives.
  const Dataset& dataset() const { return dataset_; }

  void replace(Index row, Sample sample);

 private:
  std::shared_ptr<detail::TableRows> rows_;
  Dataset dataset_;
};

}  // namespace whorl::io
