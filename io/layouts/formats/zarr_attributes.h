// The JSON of Zarr's metadata, as Python writes it.
#pragma once

#include <whorl/io/layouts/formats/data_model.h>

#include <nlohmann/json_fwd.hpp>

namespace whorl::io::detail {

/// Also takes Python's NaN, Infinity and -Infinity, which JSON lacks. Throws an InputError that gives only the cause.
nlohmann::json parse_python_json(std::string_view text);

/// Numbers, texts and lists of either become such attributes. Anything else becomes the text of its JSON.
Attribute attribute_from_json(const nlohmann::json& value);

}  // namespace whorl::io::detail
