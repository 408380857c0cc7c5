#include <whorl/core/check.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/restore/remarks.h>

#include <nlohmann/json.hpp>

namespace whorl::io::detail {

// NOLINTBEGIN(misc-use-internal-linkage): found by their argument's namespace
NLOHMANN_JSON_SERIALIZE_ENUM(Remark::Kind, {{Remark::Kind::too_large, "too_large"},
                                            {Remark::Kind::too_sparse, "too_sparse"},
                                            {Remark::Kind::flexi_solution, "flexi_solution"},
                                            {Remark::Kind::unreadable, "unreadable"},
                                            {Remark::Kind::unreadable_attributes, "unreadable_attributes"},
                                            {Remark::Kind::sliced, "sliced"},
                                            {Remark::Kind::components_too_large, "components_too_large"},
                                            {Remark::Kind::components_inexact, "components_inexact"},
                                            {Remark::Kind::other_file, "other_file"},
                                            {Remark::Kind::linked_file, "linked_file"},
                                            {Remark::Kind::not_sliced, "not_sliced"},
                                            {Remark::Kind::carried_field, "carried_field"},
                                            {Remark::Kind::components_carried, "components_carried"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StridedRange, first, count, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark::Cut, axis, length, kept)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark, kind, file, path, bytes, cuts)
// NOLINTEND(misc-use-internal-linkage)

std::string pack_remarks(const std::vector<Remark>& remarks) {
  std::string cbor;
  nlohmann::json::to_cbor(nlohmann::json(remarks), cbor);
  return pack_bytes(std::move(cbor));
}

std::vector<Remark> unpack_remarks(std::string_view bytes, const std::string& archive) {
  try {
    return nlohmann::json::from_cbor(unpack_bytes(bytes, archive)).get<std::vector<Remark>>();
  } catch (const nlohmann::json::exception&) {
    fail<InputError>("{} is damaged: its record of what was left out cannot be read.", archive);
  }
}

}  // namespace whorl::io::detail
