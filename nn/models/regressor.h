// The head that turns a backbone's features into a few numbers.
#pragma once

#include <whorl/nn/models/surrogate.h>

namespace whorl::nn {

std::unique_ptr<Network> regressor(const Architecture& architecture, std::unique_ptr<Backbone> backbone);

}  // namespace whorl::nn
