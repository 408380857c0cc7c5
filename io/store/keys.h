// The keys that have a special meaning in a tensor store.
#pragma once

namespace whorl::io {

/// A trainer that was asked for back-pressure keeps this key in its store while it has no room for more samples.
constexpr const char* wait_key = "whorl.wait";

}  // namespace whorl::io
