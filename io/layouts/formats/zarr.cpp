#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/formats/zarr_chunks.h>
#include <whorl/io/support/limits.h>

#include <filesystem>

namespace whorl::io::detail {
namespace {

Variable variable_of(ZarrNode node, const std::string& store, const std::string& path, const std::string& folder) {
  const ZarrLayout& layout = node.layout;
  std::vector<std::string> filters;
  filters.reserve(layout.codecs.size() + 1);
  for (const ZarrCodec* codec : layout.codecs) filters.emplace_back(codec->name);
  if (!layout.shard.empty()) filters.emplace_back("sharded");
  Variable variable{.array = {.file = store,
                              .path = path,
                              .shape = layout.shape,
                              .defect = node.defect,
                              .format = FileFormat::zarr,
                              .storage = Storage::zarr,
                              .type = layout.type,
                              .chunk = layout.chunk,
                              .filters = fmt::to_string(fmt::join(filters, ", "))},
                    .kind = node.kind,
                    .attributes = std::move(node.attributes),
                    .storage_fill = node.storage_fill};
  for (std::string& name : node.dimensions) variable.array.dimensions.push_back({.name = std::move(name)});
  if (node.kind == Variable::Kind::texts) variable.read_texts = [=] { return ZarrChunks(folder, layout).texts(); };
  return variable;
}

void add_node(const std::string& store, const std::string& path, DataModel& model) {
  require(std::ssize(model.groups) + std::ssize(model.variables) < limits::links_in_a_file &&
              std::ranges::count(path, '/') <= 32,
          "{} has more than {} groups and arrays, or groups more than 32 deep, which are the limits.", store,
          limits::links_in_a_file);
  const std::string folder = store + path;
  ZarrNode node = ZarrNode::read(folder);
  if (node.is_array) {
    const std::string own = path.empty() ? "/" + std::filesystem::path(store).stem().string() : path;
    model.variables.push_back(variable_of(std::move(node), store, own, folder));
    return;
  }
  model.groups[path.empty() ? "/" : path] = std::move(node.attributes);
  std::vector<std::string> members;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (is_zarr(entry.path())) members.push_back(entry.path().filename());
  }
  require(!error, "Cannot read {}: {}.", folder, error.message());
  std::ranges::sort(members);
  for (const std::string& name : members) add_node(store, fmt::format("{}/{}", path, name), model);
}

}  // namespace

bool is_zarr(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) &&
         std::ranges::any_of(std::array{"/zarr.json", "/.zarray", "/.zgroup"},
                             [&](const char* name) { return stamp_if_any(path + name).has_value(); });
}

DataModel read_zarr(const std::string& store) {
  DataModel model;
  add_node(store, "", model);
  return model;
}

void list_zarr(Listing& listing) {
  DataModel model = read_zarr(listing.file);
  const bool is_one_array = model.groups.empty();
  list_model(std::move(model), listing);
  if (is_one_array && listing.arrays.size() == 1) listing.set_only_array(listing.arrays.front());
}

std::string zarr_folder_of(const Array& array) {
  return is_zarr(array.file + array.path) ? array.file + array.path : array.file;
}

}  // namespace whorl::io::detail
