// The statistics of data that is to be encoded, from its values as they are stored.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/support/stored_type.h>

namespace whorl::codec {

/// Returns each channel's largest valid physical value minus its smallest.
std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group);

/// The moments of one channel of a sample.
struct SampleMoments {
  io::Moments all;    ///< Of the valid physical values.
  io::Moments inner;  ///< Without those that equal the lowest or the highest, as a spike or a mark for no data does.
};

/// Returns them for each sample and then each channel.
std::vector<SampleMoments> moments_of_samples(const io::Dataset& data, const dist::Group& group);

/// Returns the moments of the valid physical values in one channel of some cells, whose values are channels last.
io::Moments moments_of(std::span<const io::StoredValue> values, std::span<const io::StoredType> types,
                       std::size_t channel);

}  // namespace whorl::codec
