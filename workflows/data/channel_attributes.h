// The attribute that names the channels in a file of fields that Whorl writes.
#pragma once

#include <fmt/ranges.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

inline io::FieldWriter::Attributes channel_attributes(const Words& channels) {
  return {{"channels", fmt::to_string(fmt::join(channels, ","))}};
}

}  // namespace whorl::workflows
