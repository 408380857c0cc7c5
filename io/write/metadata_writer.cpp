#include <whorl/core/check.h>
#include <whorl/io/write/metadata_writer.h>

namespace whorl::io::detail {

using hdf5::Handle;

hid_t MetadataWriter::checked(hid_t result) const {
  if (result < 0) fail("Cannot write {}: {}.", path_, hdf5::last_error());
  return result;
}

MetadataWriter::MetadataWriter(const AtomicFile& file, const Attributes& attributes, Texts texts, int version)
    : path_(file.target()), texts_(texts) {
  const Handle access = hdf5::unlocked_access();
  H5Pset_libver_bounds(*access, H5F_LIBVER_V110, H5F_LIBVER_V110);
  if (texts == Texts::fixed) H5Pset_meta_block_size(*access, 0);  // The usual 2 KiB would weigh on a small archive.
  const Handle properties(H5Pcreate(H5P_FILE_CREATE));
  H5Pset_obj_track_times(*properties, false);  // so that equal contents make equal files
  // Past this many, attributes move from the header to a heap, whose large objects have no checksums.
  H5Pset_attr_phase_change(*properties, 1000, 1000);
  file_ = Handle(checked(H5Fcreate(file.temporary_path().c_str(), H5F_ACC_TRUNC, *properties, *access)));
  set_attribute(*file_, version_attribute, H5T_NATIVE_INT, &version);
  set_texts(*file_, attributes);
}

Handle MetadataWriter::create(const std::string& path, hid_t type, const std::vector<Index>& shape, hid_t properties,
                              const Attributes& attributes) const {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
  const Handle link(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(*link, 1);
  H5Pset_obj_track_times(properties, false);
  Handle data_set(checked(H5Dcreate2(*file_, path.c_str(), type, *space, *link, properties, H5P_DEFAULT)));
  set_texts(*data_set, attributes);
  return data_set;
}

std::size_t MetadataWriter::add_data_set(const std::string& path, hid_t type, const std::vector<Index>& shape,
                                         const Attributes& attributes) const {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_fill_time(*properties, H5D_FILL_TIME_NEVER);
  H5Pset_dset_no_attrs_hint(*properties, attributes.empty());
  const Handle data_set = create(path, type, shape, *properties, attributes);
  // Writing one value allocates them all, and only now does that place them after all the metadata.
  const Handle space(H5Dget_space(*data_set));
  checked(H5Sselect_elements(*space, H5S_SELECT_SET, 1, std::vector<hsize_t>(shape.size()).data()));
  const std::vector<char> zero(H5Tget_size(type));
  checked(H5Dwrite(*data_set, type, *Handle(H5Screate(H5S_SCALAR)), *space, H5P_DEFAULT, zero.data()));
  return checked(static_cast<Index>(H5Dget_offset(*data_set)));
}

void MetadataWriter::add_chunked_data_set(const std::string& path, hid_t type, const std::vector<Index>& shape,
                                          const std::vector<Index>& chunk, const Attributes& attributes) const {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  if (!chunk.empty()) {
    const std::vector<hsize_t> sizes(chunk.begin(), chunk.end());
    checked(H5Pset_chunk(*properties, static_cast<int>(sizes.size()), sizes.data()));
    // A chunk that a failing disk has zeroed, checksum and all, passes Fletcher-32. It is no valid zlib stream, though.
    if (texts_ == Texts::fixed) checked(H5Pset_deflate(*properties, 0));
    checked(H5Pset_fletcher32(*properties));
  }
  create(path, type, shape, *properties, attributes);
}

void MetadataWriter::close() { checked(file_.close() ? 0 : -1); }

void MetadataWriter::set_attribute(hid_t object, const std::string& name, hid_t type, const void* value) const {
  const Handle scalar(H5Screate(H5S_SCALAR));
  const Handle attribute(checked(H5Acreate2(object, name.c_str(), type, *scalar, H5P_DEFAULT, H5P_DEFAULT)));
  checked(H5Awrite(*attribute, type, value));
}

void MetadataWriter::set_texts(hid_t object, const Attributes& attributes) const {
  for (const auto& [name, text] : attributes) {
    const Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(*type, texts_ == Texts::variable ? H5T_VARIABLE : text.size() + 1);
    H5Tset_cset(*type, H5T_CSET_UTF8);
    const char* letters = text.c_str();
    set_attribute(object, name, *type, texts_ == Texts::variable ? static_cast<const void*>(&letters) : letters);
  }
}

}  // namespace whorl::io::detail
