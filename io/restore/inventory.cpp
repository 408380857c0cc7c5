#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/external_storage.h>
#include <whorl/io/restore/inventory.h>
#include <whorl/io/restore/slice_rules.h>
#include <whorl/io/restore/stored_parts.h>
#include <whorl/io/restore/value_copier.h>
#include <whorl/io/storage/filters.h>
#include <whorl/io/support/limits.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;
using Item = InventoryItem;

struct GroupMember {
  std::string name;
  H5L_info_t link;
};

std::vector<GroupMember> members_of(hid_t group, const std::string& file) {
  const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* members) -> herr_t {
    static_cast<std::vector<GroupMember>*>(members)->push_back({.name = name, .link = *link});
    return 0;
  };
  for (const H5_index_t order : {H5_INDEX_CRT_ORDER, H5_INDEX_NAME}) {
    std::vector<GroupMember> members;
    if (H5Literate(group, order, H5_ITER_INC, nullptr, note, &members) >= 0) return members;
  }
  fail<InputError>("{} is damaged: {}.", file, hdf5::last_error());
}

void read_link_target(hid_t group, const GroupMember& member, Item& item) {
  std::string value(member.link.u.val_size + 1, '\0');
  H5Lget_val(group, member.name.c_str(), value.data(), value.size(), H5P_DEFAULT);
  const char* file = "";
  const char* path = value.c_str();
  if (member.link.type == H5L_TYPE_EXTERNAL)
    H5Lunpack_elink_val(value.data(), member.link.u.val_size, nullptr, &file, &path);
  item.target = path;
  item.target_file = file;
}

/// Returns the bytes that the selected part of a data set takes in its file, or would take without its filters.
double stored_bytes_of(hid_t data_set, hid_t properties, const Hyperslab& selected, bool keeps_filters) {
  double values = 1;
  for (const StridedRange& axis : selected) values *= static_cast<double>(axis.count);
  const double allocated = allocated_values(data_set);
  const double plain = std::min(values, allocated) * static_cast<double>(H5Tget_size(*Handle(H5Dget_type(data_set))));
  if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0 || !keeps_filters) return plain;
  // All that was written of a sparse data set may lie in the selected part.
  const double share = values < allocated ? values / allocated : 1;
  const double stored = share * static_cast<double>(H5Dget_storage_size(data_set));
  // Copying takes time even for values that compress to nothing.
  constexpr double best_ratio = 256;
  return stored > 0 ? std::clamp(stored, plain / best_ratio, plain) : 0;
}

class InventoryBuilder {
 public:
  InventoryBuilder(hid_t file, const Source& source) : file_(file), source_(source), own_file_(hdf5::id_of(file).file) {
    for (const Source::Part& part : source.parts) {
      const Field& field = *part.field;
      const Index values = product(counts_of(field.selected()));
      field_bytes_ += static_cast<double>(values) * static_cast<double>(field.array.type.bytes);
      smallest_field_ = std::min(smallest_field_, values);
      is_flexi_ |= field.array.storage == Storage::flexi;
      const Handle data_set(H5Dopen2(file, field.array.path.c_str(), H5P_DEFAULT));
      rules_.add(source.restored(field), part.block->letters, data_set);
      if (data_set.valid()) fields_[hdf5::id_of(*data_set)] = &field;
    }
    add_object(*Handle(H5Gopen2(file, "/", H5P_DEFAULT)), {.path = "/"});
    keep_within_the_limit();
    leave_out_unreadable();
    for (const std::size_t index : field_sized_) {
      const Item& item = inventory.items[index];
      if (item.fate != Item::Fate::left_out) remark(Remark::Kind::carried_field, item);
    }
  }

  Inventory inventory;

 private:
  Handle open(const Item& item) const { return open_with_storage(file_, item.path); }

  /// Names the object by the file that holds it.
  void remark(Remark::Kind kind, const Item& item) {
    Remark& made = inventory.remarks.emplace_back(
        Remark{.kind = kind, .file = source_.file, .path = item.path, .bytes = item.bytes});
    if (item.id.file.empty() || item.id.file == own_file_) return;
    std::error_code ignored;
    made.file = std::filesystem::path(source_.file).is_absolute()
                    ? item.id.file
                    : std::filesystem::proximate(item.id.file, ignored).string();
    const Handle object = open(item);
    made.path = hdf5::text_from([&](char* text, std::size_t size) { return H5Iget_name(*object, text, size); });
  }

  void leave_out(Item& item, Remark::Kind reason) {
    item.fate = Item::Fate::left_out;
    remark(reason, item);
  }

  void add_members(hid_t group, const Item& parent) {
    const auto below = [](const std::string& path, const std::string& name) {
      return path + (path.ends_with('/') ? "" : "/") + name;
    };
    const bool is_in_another_file = parent.id.file != own_file_;
    for (const GroupMember& member : members_of(group, source_.file)) {
      require(std::ssize(inventory.items) <= limits::links_in_a_file,
              "{} has more than {} groups and data sets, which is the limit.", source_.file, limits::links_in_a_file);
      Item item{.path = below(parent.path, member.name), .name_encoding = member.link.cset};
      const bool is_soft = member.link.type == H5L_TYPE_SOFT;
      const bool is_external = member.link.type == H5L_TYPE_EXTERNAL;
      if (is_in_another_file) {
        // The member's own link would be relative to its own file, so a link to it takes the way through its group.
        item.target_file = parent.target_file;
        item.target = below(parent.target, member.name);
      } else if (is_soft || is_external) {
        read_link_target(group, member, item);
      }
      // What lies in another file is brought in, so that the restored file needs no other.
      const bool stays_a_link = is_soft && !is_in_another_file;
      const Handle object(stays_a_link ? H5I_INVALID_HID : H5Oopen(group, member.name.c_str(), H5P_DEFAULT));
      if (object.valid()) {
        add_object(*object, std::move(item));
      } else if (is_soft || is_external) {
        item.kind = stays_a_link ? Item::Kind::soft_link : Item::Kind::external_link;
        inventory.items.push_back(std::move(item));
      } else {
        remark(Remark::Kind::unreadable, item);
      }
    }
  }

  void add_object(hid_t object, Item item) {
    item.id = hdf5::id_of(object);
    if (!seen_.insert(item.id).second) {
      item.kind = Item::Kind::hard_link;
      inventory.items.push_back(std::move(item));
      return;
    }
    if (!hdf5::attribute_names(object).is_complete) remark(Remark::Kind::unreadable_attributes, item);
    const H5I_type_t type = H5Iget_type(object);
    if (type == H5I_DATATYPE) item.kind = Item::Kind::named_type;
    if (type == H5I_DATASET) describe(object, item);
    inventory.items.push_back(item);
    if (type == H5I_GROUP) add_members(object, item);
  }

  void describe(hid_t data_set, Item& item) {
    item.kind = Item::Kind::data_set;
    if (const auto field = fields_.find(item.id); field != fields_.end()) {
      item.fate = Item::Fate::encoded;
      item.selected = source_.restored(*field->second).selected();
      return;
    }
    if (is_too_sparse(data_set)) {
      leave_out(item, Remark::Kind::too_sparse);
      return;
    }
    const Indices shape = hdf5::shape_of(*Handle(H5Dget_space(data_set)));
    const std::optional<Hyperslab> selected = rules_.selection_of(data_set, item.path, shape);
    item.selected = selected.value_or(whole(shape));
    const Handle properties(H5Dget_create_plist(data_set));
    const std::vector<hdf5::FilterUse> filters = hdf5::filters_of(*properties);
    const bool can_filter = std::ranges::all_of(filters, hdf5::is_lossless_and_available, &hdf5::FilterUse::id);
    const bool is_cut = counts_of(item.selected) != shape;
    item.bytes = stored_bytes_of(data_set, *properties, item.selected, can_filter || !is_cut);

    const bool is_list = std::ranges::count_if(shape, [](Index size) { return size > 1; }) <= 1;
    const bool is_small =
        carried_limits::allow(item.bytes, field_bytes_) || (is_list && item.bytes <= carried_limits::array);
    if (is_flexi_ && item.path == "/DG_Solution") {
      leave_out(item, Remark::Kind::flexi_solution);
    } else if (!is_small) {
      leave_out(item, Remark::Kind::too_large);
    } else if (!can_filter && !is_cut) {
      item.fate = Item::Fate::carried_raw;
    }
    if (item.fate == Item::Fate::left_out) return;
    if (!selected) remark(Remark::Kind::not_sliced, item);
    if (!is_list && item.bytes > 0 && product(counts_of(item.selected)) >= smallest_field_)
      field_sized_.push_back(inventory.items.size());
  }

  /// Leaves out the largest arrays. Those of one size go together, so that a numbered series is never cut short.
  void keep_within_the_limit() {
    std::map<double, double> total_by_size;
    for (const Item& item : inventory.items) {
      if (item.fate != Item::Fate::left_out) total_by_size[item.bytes] += item.bytes;
    }
    double total = 0;
    double largest_kept = 0;
    for (const auto& [size, bytes] : total_by_size) {
      total += bytes;
      if (total <= carried_limits::file) largest_kept = size;
    }
    for (Item& item : inventory.items) {
      if (item.fate != Item::Fate::left_out && item.bytes > largest_kept) leave_out(item, Remark::Kind::too_large);
    }
  }

  void leave_out_unreadable() {
    for (Item& item : inventory.items) {
      if (item.fate == Item::Fate::carried && item.bytes > 0 && !can_copy_values(*open(item), item.selected))
        leave_out(item, Remark::Kind::unreadable);
    }
  }

  hid_t file_;
  const Source& source_;
  std::string own_file_;
  SliceRules rules_;
  std::map<hdf5::ObjectId, const Field*> fields_;
  std::set<hdf5::ObjectId> seen_;
  std::vector<std::size_t> field_sized_;
  double field_bytes_ = 0;
  Index smallest_field_ = std::numeric_limits<Index>::max();
  bool is_flexi_ = false;
};

}  // namespace

Inventory take_inventory(const SourceAsHdf5& opened, const Source& source) {
  register_lzf();
  Inventory inventory = InventoryBuilder(*opened.file, source).inventory;
  std::ranges::copy(opened.remarks, std::back_inserter(inventory.remarks));
  return inventory;
}

}  // namespace whorl::io::detail
