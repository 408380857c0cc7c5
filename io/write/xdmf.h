// Describes a file of fields in XDMF, for ParaView and VisIt.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/write/field_type.h>

#include <filesystem>
#include <string>
#include <vector>

namespace whorl::io {

/// The data set /fields of a file. Each sample is a time step and each channel a scalar.
struct XdmfFields {
  std::filesystem::path file;
  Shape shape;
  std::string letters;
  Coordinates coordinates;  ///< Axes without coordinates use the cells' indices.
  std::vector<std::string> channels;
  std::vector<double> times;  ///< Each sample's time. If they are missing or some are equal, the samples are numbered.
  Index first_number = 0;
  Index number_step = 1;
  FieldType type = FieldType::float32;
};

/// The .xdmf beside a file of fields. It is written at once and committed later, so that a failure to write it leaves
/// no file of fields behind.
class XdmfFile {
 public:
  explicit XdmfFile(const XdmfFields& fields);

  static std::filesystem::path path_for(std::filesystem::path file) { return file.replace_extension(".xdmf"); }

  /// ParaView cannot follow an .xdmf to a name with a colon or letters beyond ASCII, so such a file also gets a
  /// symbolic link with a plain name.
  void commit();

  /// Returns sentences for the user on what the file does not show.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::filesystem::path fields_;
  AtomicFile file_;
  std::vector<std::string> notes_;
};

}  // namespace whorl::io
