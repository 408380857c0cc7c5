// Tells the user what an archive does not hold, before it is encoded and whenever it is opened.
#pragma once

#include <whorl/io/restore/remarks.h>
#include <whorl/io/select/dataset.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

using Remarks = std::vector<io::detail::Remark>;

/// Returns the files in the named folders, and those that the fields depend on, which are not restored.
Remarks files_left_out_of(const io::Dataset& data);

/// Names the arrays that are left out and `files`, and returns them all, as in "/p in flow.h5". All ranks call it.
Words announce_omissions(const io::Dataset& data, bool wants_all_components, const Remarks& files,
                         const Context& context);

/// Collects what archives record as left out.
class RecordedOmissions {
 public:
  struct Summary {
    Words all;          ///< As in "/p in flow.h5".
    std::string brief;  ///< A list for a message, which is empty if nothing is left out.
  };

  /// A file of `sources` no longer counts as left out, whatever an earlier archive of its folder records.
  void add(const Archive& archive, const std::optional<io::detail::SourceFiles>& sources = {});

  /// Joins what all ranks have added.
  Summary gather(const dist::Group& group) const;

  /// Warns of what all ranks have added, and returns it.
  Words announce(const Context& context) const;

 private:
  Remarks remarks_;
  std::string held_files_;  // each name ends in a zero byte
};

}  // namespace whorl::workflows
