// The JSON that workflows print and store. Its keys keep their order.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace whorl::workflows {

using Json = nlohmann::ordered_json;

/// Returns indented text that ends in a newline. Numbers that are not finite become null.
std::string to_text(const Json& json);

}  // namespace whorl::workflows
