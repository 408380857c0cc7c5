// Passes the messages of `fit` to the user.
#pragma once

#include <whorl/core/standard_streams.h>
#include <whorl/nn/train/fit.h>

namespace whorl::nn::detail {

/// Call it on the root only. A standard error that cannot be written does not stop the run.
inline void notify(const FitOptions& options, const std::string& text) {
  if (options.on_notice) {
    options.on_notice(text);
  } else {
    print_message("{}", text);
  }
}

}  // namespace whorl::nn::detail
