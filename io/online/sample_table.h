// Presents samples in memory as a Dataset, so that all code that reads files can also read a stream.
#pragma once

#include <whorl/io/online/sample.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io {

namespace detail {

struct TableRows;

}  // namespace detail

/// A fixed number of samples, each of which can be replaced while other threads read the data set.
class SampleTable {
 public:
  /// `reading.fields` names the channels, and `reading.axes` describes the tensors that the samples came from.
  SampleTable(std::vector<Sample> samples, const SampleShape& shape, const Selection& reading);

  /// The data set and its copies share the table's samples, and keep them alive.
  const Dataset& dataset() const { return dataset_; }

  void replace(Index row, Sample sample);

 private:
  std::shared_ptr<detail::TableRows> rows_;
  Dataset dataset_;
};

}  // namespace whorl::io
