// A gather to the root whose callback may throw.
#pragma once

#include <whorl/dist/ranks/group.h>

#include <exception>

namespace whorl::dist {

/// Calls `take(rank, values)` on the root for each rank that has any values. If `take` throws, all ranks throw.
template <class Values, class Take>
void collect(const Group& group, const Values& mine, const Take& take) {
  std::exception_ptr failure;  // held back until every rank's values have been received
  group.gather(mine, [&](int rank, auto values) {
    try {
      if (!failure && !values.empty()) take(rank, values);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  });
  group.agree([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace whorl::dist
