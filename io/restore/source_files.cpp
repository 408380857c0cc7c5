#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/restore/inventory.h>
#include <whorl/io/restore/other_components.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/restore/skeleton.h>
#include <whorl/io/select/stored_reader.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace whorl::io::detail {

// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceField, path, shape, letters, counts, first_sample, first_channel, whole_shape,
                                   firsts, steps)

namespace {

SourceField source_field(const Source& source, const Source::Part& part, Index first_sample) {
  SourceField field{.path = part.field->array.path,
                    .shape = counts_of(part.field->selected()),
                    .counts = part.block->counts,
                    .first_sample = part.block->samples.first - first_sample,
                    .first_channel = part.field->first_channel};
  for (const Field::Axis& axis : part.field->axes) field.letters.push_back(axis.letter);
  if (const Indices restored = counts_of(source.restored(*part.field).selected()); restored != field.shape) {
    field.whole_shape = restored;
    for (const auto& [role, letter, steps] : part.field->axes) {
      field.firsts.push_back(role == Role::channel ? steps.first : 0);
      field.steps.push_back(role == Role::channel ? steps.step : 1);
    }
  }
  return field;
}

/// Returns how the selection cuts the component axes, or the others.
std::vector<Remark::Cut> cuts_of(const Source::Part& part, bool of_components) {
  std::vector<Remark::Cut> cuts;
  for (std::size_t axis = 0; axis < part.field->axes.size(); ++axis) {
    const auto& [role, letter, steps] = part.field->axes[axis];
    const Index stored = part.field->array.shape[axis];
    if (steps.count < stored && (role == Role::channel) == of_components)
      cuts.push_back({.axis = fmt::to_string(part.block->letters[letter]), .length = stored, .kept = steps});
  }
  return cuts;
}

Remark::Kind remark_kind_of(OtherComponents fate) {
  if (fate == OtherComponents::carried) return Remark::Kind::components_carried;
  if (fate == OtherComponents::too_large) return Remark::Kind::components_too_large;
  return fate == OtherComponents::inexact ? Remark::Kind::components_inexact : Remark::Kind::unreadable;
}

std::vector<Remark> remarks_on_fields(const Source& source) {
  std::vector<Remark> remarks;
  for (const Source::Part& part : source.parts) {
    const auto add = [&](Remark::Kind kind, const std::vector<Remark::Cut>& cuts, double bytes) {
      if (cuts.empty()) return;
      remarks.push_back(
          {.kind = kind, .file = source.file, .path = part.field->array.path, .bytes = bytes, .cuts = cuts});
    };
    std::vector<Remark::Cut> sliced = cuts_of(part, /*of_components=*/false);
    const std::vector<Remark::Cut> components = cuts_of(part, /*of_components=*/true);
    if (source.other_components == OtherComponents::cut) {
      sliced.insert(sliced.end(), components.begin(), components.end());
    } else {
      add(remark_kind_of(source.other_components), components, bytes_of_other_components(*part.field));
    }
    add(Remark::Kind::sliced, sliced, 0);
  }
  return remarks;
}

/// Adds the omissions among `remarks`, naming each file as the archive would if it names `source` as `name`.
void add_omissions(std::vector<Remark> remarks, const Source& source, const std::filesystem::path& name,
                   std::vector<Remark>& omissions) {
  namespace fs = std::filesystem;
  for (Remark& remark : remarks) {
    if (!remark.is_omission()) continue;
    const fs::path file = fs::absolute(remark.file);
    std::error_code ignored;
    const fs::path folder = fs::relative(file.parent_path(), fs::absolute(source.file).parent_path(), ignored);
    remark.file = (name.parent_path() / folder / file.filename()).lexically_normal();
    omissions.push_back(std::move(remark));
  }
}

std::string xor_of(std::string bytes, const std::string& others) {
  std::ranges::transform(bytes, others, bytes.begin(), [](char a, char b) { return static_cast<char>(a ^ b); });
  return bytes;
}

/// Whether the field's axes lie within the archive's samples, cells and channels.
bool fits_archive(const SourceField& field, const std::string& axes, const Shape& shape) {
  if (field.shape.empty() || field.letters.size() != field.shape.size() || field.counts.size() != axes.size() ||
      std::ranges::min(field.shape) < 1 || std::ranges::min(field.counts) < 1)
    return false;
  Extent extent{1, 1, 1};
  double samples = 1;
  double channels = 1;
  for (std::size_t letter = 0; letter < axes.size(); ++letter) {
    if (role_of(axes[letter]) == Role::space) extent = {extent[1], extent[2], field.counts[letter]};
    if (role_of(axes[letter]) == Role::sample) samples *= static_cast<double>(field.counts[letter]);
  }
  for (std::size_t axis = 0; axis < field.shape.size(); ++axis) {
    const int letter = field.letters[axis];
    if (letter < no_letter || letter >= std::ssize(axes)) return false;
    if (letter != no_letter && std::ranges::count(field.letters, letter) > 1) return false;
    if (letter != no_letter && role_of(axes[letter]) == Role::channel) {
      channels *= static_cast<double>(field.shape[axis]);
    } else if (field.shape[axis] != (letter == no_letter ? 1 : field.counts[letter])) {
      return false;
    }
  }
  return extent == shape.space() && field.first_sample >= 0 && field.first_channel >= 0 &&
         samples <= static_cast<double>(shape.n - field.first_sample) &&
         channels <= static_cast<double>(shape.c - field.first_channel);
}

}  // namespace

Field Source::restored(Field field) const {
  return other_components == OtherComponents::carried ? with_all_components(std::move(field)) : field;
}

std::string Source::shortfall_of(const Field& field) const {
  if (other_components == OtherComponents::cut || other_components == OtherComponents::carried) return "";
  std::vector<std::string> kept;
  for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
    const auto& [role, letter, steps] = field.axes[axis];
    if (role != Role::channel || steps.count == field.array.shape[axis]) continue;
    kept.push_back(fmt::format("{}:{}{} of {}", steps.first, steps.last() + 1,
                               steps.step > 1 ? fmt::format(":{}", steps.step) : "", field.array.shape[axis]));
  }
  return kept.empty() ? "" : fmt::format("only the components {}", fmt::join(kept, " and "));
}

std::vector<Source> sources_of(const Dataset& data, bool wants_all_components) {
  std::vector<Source> sources;
  std::map<std::string, std::size_t> places;
  for (const Block& block : data.blocks()) {
    for (const Field& field : block.fields) {
      const auto [place, is_new] = places.try_emplace(field.array.file, sources.size());
      if (is_new) sources.push_back({.file = field.array.file});
      sources[place->second].parts.push_back({.block = &block, .field = &field});
    }
  }
  if (!wants_all_components) return sources;
  for (Source& source : sources) source.other_components = fate_of_other_components(source);
  return sources;
}

std::vector<Remark> remarks_on(const Source& source) {
  std::vector<Remark> remarks = remarks_on_fields(source);
  if (source.is_plain()) return remarks;
  const hdf5::Reading reading(source.file);
  std::ranges::copy(take_inventory(SourceAsHdf5::open(source), source).remarks, std::back_inserter(remarks));
  return remarks;
}

bool stays_inside(const std::filesystem::path& name) {
  return name.is_relative() && name.has_filename() && name.filename() != "." &&
         name.string().find('\0') == std::string::npos && std::ranges::count(name, std::filesystem::path("..")) == 0;
}

SourceFiles SourceFiles::capture(const Dataset& data, const Request& request) {
  SourceFiles result{.axes = data.selection().axes,
                     .shape = Shape::of(data.size(), data.common_extent(), std::ssize(data.channels())),
                     .types = StoredReader(data).types()};
  const std::vector<Source> sources = sources_of(data, request.wants_all_components);
  ProgressMeter meter("Copying metadata", std::ssize(sources));
  // The files of one series differ in a few bytes, so most are stored as their difference from an earlier one.
  struct Base {
    Index index;
    std::string skeleton;
  };
  std::map<Index, Base> bases;  // by the channel of their first field, since joined files take turns
  double bytes = 0;
  for (const Source& source : sources) {
    SourceFile file{.name = request.name_of(source.file), .packed_components = pack_other_components(source)};
    if (const Format* format = format_with(source.format()); format != nullptr && format->read_model != nullptr)
      file.converted_from = format->name;
    for (const Source::Part& part : source.parts) file.fields.push_back(source_field(source, part, data.range().first));
    auto [skeleton, remarks] = skeleton_of(source);
    add_omissions(remarks_on_fields(source), source, file.name, result.left_out);
    add_omissions(std::move(remarks), source, file.name, result.left_out);
    Base& base = bases[file.fields.front().first_channel];
    if (base.skeleton.size() == skeleton.size()) {
      file.packed_skeleton = pack_bytes(xor_of(skeleton, base.skeleton));
      if (2 * file.packed_skeleton.size() < result.files[base.index].packed_skeleton.size()) file.base = base.index;
    }
    if (file.base < 0) {
      file.packed_skeleton = pack_bytes(skeleton);
      base = {.index = std::ssize(result.files), .skeleton = std::move(skeleton)};
    }
    file.packed_skeleton.shrink_to_fit();
    bytes += static_cast<double>(file.packed_skeleton.size() + file.packed_components.size());
    require(bytes <= carried_limits::archive,
            "The files hold more than {:.0f} MiB beside their fields, which is the limit for one archive. Give {} a "
            "folder.",
            carried_limits::archive / carried_limits::mib, "out"_option);
    result.files.push_back(std::move(file));
    meter.advance();
  }
  add_omissions(request.files_left_out, sources.front(), result.files.front().name, result.left_out);
  return result;
}

// The format: the length of a packed CBOR index in 8 bytes, that index, and each file's packed skeleton and other
// components.
std::string SourceFiles::to_bytes() const {
  nlohmann::json index{{"axes", axes},
                       {"samples", shape.n},
                       {"field", shape.space()},
                       {"channels", shape.c},
                       {"types", nlohmann::json::parse(types.to_text())}};
  for (const SourceFile& file : files) {
    index["files"].push_back({{"name", file.name},
                              {"fields", file.fields},
                              {"base", file.base},
                              {"bytes", file.packed_skeleton.size()},
                              {"component_bytes", file.packed_components.size()}});
    if (!file.converted_from.empty()) index["files"].back()["converted_from"] = file.converted_from;
  }
  std::string cbor;
  nlohmann::json::to_cbor(index, cbor);
  cbor = pack_bytes(std::move(cbor));
  const std::uint64_t length = cbor.size();
  std::string bytes = std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + cbor;
  for (const SourceFile& file : files) bytes += file.packed_skeleton + file.packed_components;
  return bytes;
}

SourceFiles SourceFiles::from_bytes(std::string_view bytes, const std::string& archive) {
  const auto expect = [&](bool is_whole) {
    require(is_whole, "{} is damaged: its record of the original files cannot be read.", archive);
  };
  const auto take = [&](std::size_t count) {
    expect(count <= bytes.size());
    const std::string_view part = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return part;
  };
  std::uint64_t length = 0;
  take(sizeof(length)).copy(reinterpret_cast<char*>(&length), sizeof(length));
  SourceFiles result;
  try {
    const nlohmann::json index = nlohmann::json::from_cbor(unpack_bytes(take(length), archive));
    result.axes = index.at("axes");
    result.shape = Shape::of(index.at("samples"), index.at("field").get<Extent>(), index.at("channels"));
    result.types = StoredTypes::from_text(index.at("types").dump(), result.shape.c, archive);
    for (const nlohmann::json& file : index.at("files")) {
      result.files.push_back({.name = file.at("name"),
                              .converted_from = file.value("converted_from", ""),
                              .fields = file.at("fields"),
                              .packed_skeleton = std::string(take(file.at("bytes"))),
                              .base = file.at("base"),
                              .packed_components = std::string(take(file.at("component_bytes")))});
    }
  } catch (const nlohmann::json::exception&) {
    expect(false);
  }
  check_axes(result.axes);
  expect(!result.files.empty());
  for (const SourceFile& file : result.files) {
    require(stays_inside(file.name), "{} names the file {}, which would lie outside the output folder.", archive,
            file.name);
    expect(!file.fields.empty() && file.base < std::ssize(result.files));
    for (const SourceField& field : file.fields)
      expect(fits_archive(field, result.axes, result.shape) && fits_whole_shape(field));
  }
  return result;
}

std::string SourceFiles::skeleton(const SourceFile& file, const std::string& archive) const {
  std::string bytes = unpack_bytes(file.packed_skeleton, archive);
  if (file.base < 0) return bytes;
  return xor_of(std::move(bytes), unpack_bytes(files[file.base].packed_skeleton, archive));
}

Range SourceFiles::samples_of(const SourceField& field) const {
  Range samples{.first = field.first_sample, .count = 1};
  for (std::size_t letter = 0; letter < axes.size(); ++letter)
    samples.count *= role_of(axes[letter]) == Role::sample ? field.counts[letter] : 1;
  return samples;
}

Role SourceFiles::role_of_axis(const SourceField& field, std::size_t axis) const {
  return field.letters[axis] == no_letter ? Role::sample : role_of(axes[field.letters[axis]]);
}

}  // namespace whorl::io::detail
