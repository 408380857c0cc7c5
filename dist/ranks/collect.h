#pragma once

#include <whorl/dist/ranks/group.h>

#include <exception>

namespace whorl::dist {

/// Has the root call `take(rank, values)` for each rank that has any. If that throws, all ranks do.
template <class Values, class Take>
void collect(const Group& group, const Values& mine, const Take& take) {
  std::exception_ptr failure;  // kept until every rank has been heard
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
