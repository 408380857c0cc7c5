#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/runs/validation_cut.h>

#include <algorithm>
#include <filesystem>

namespace whorl::workflows {
namespace {

/// Returns the letter that the file gives to an axis of the selection, or '?'.
char own_letter(const io::detail::Block& block, std::size_t letter) {
  for (const io::detail::Field& field : block.fields) {
    for (std::size_t axis = 0; axis < std::min(field.axes.size(), field.array.axes.size()); ++axis) {
      if (field.axes[axis].letter == static_cast<int>(letter)) return field.array.axes[axis];
    }
  }
  return '?';
}

/// Whether the n at this place among the letters is known to divide a snapshot.
bool divides_snapshot(const io::detail::Block& block, std::size_t letter) {
  const std::string& letters = block.letters;
  const char own = own_letter(block, letter);
  if (own == 't') return false;
  if (own == 'x' || own == 'y' || own == 'z' || letters.find('t') < letter) return true;
  if (own == 'n' || letters.find_first_of("xyz") > letter) return false;
  // A last n is also how Fortran and MATLAB count the samples of x, of x and y, or of all three.
  const auto has = [&](char axis) { return letters.find(axis) != std::string::npos; };
  return letters.find_first_of("xyz", letter) != std::string::npos || !has('x') || (has('z') && !has('y'));
}

/// Returns the number of consecutive samples that must stay on one side of the cut.
Index samples_kept_together(const io::detail::Block& block, bool has_other_blocks) {
  Index together = 1;
  for (std::size_t letter = 0; letter < block.letters.size(); ++letter) {
    const char name = block.letters[letter];
    const bool may_divide =
        name == 'n' && (divides_snapshot(block, letter) || (has_other_blocks && own_letter(block, letter) != 't'));
    if (may_divide || (together > 1 && io::detail::role_of(name) == io::detail::Role::sample))
      together *= block.counts[letter];
  }
  return together;
}

bool is_nearer(Index candidate, Index best, Index wanted) {
  return best == 0 || std::abs(candidate - wanted) < std::abs(best - wanted);
}

}  // namespace

Index nearest_snapshot(const io::Dataset& all, Index wanted) {
  Index best = 0;
  for (const io::detail::Block& block : all.blocks()) {
    const Index together = samples_kept_together(block, all.blocks().size() > 1);
    const Index below =
        std::clamp<Index>(wanted - block.samples.first, 0, block.samples.count - 1) / together * together;
    for (const Index cut : {block.samples.first + below + together, block.samples.first + below}) {
      if (cut > 0 && cut < all.size() && is_nearer(cut, best, wanted)) best = cut;
    }
  }
  return best;
}

Index nearest_boundary(const io::Dataset& all, Index wanted, const std::string& unit) {
  const auto unit_of = [&](Index sample) {
    const std::filesystem::path file = all.file_of(sample);
    return unit == "file" ? file : file.parent_path();
  };
  Index best = 0;
  for (const io::detail::Block& block : all.blocks().subspan(1)) {
    const Index first = block.samples.first;
    if (unit_of(first) != unit_of(first - 1) && is_nearer(first, best, wanted)) best = first;
  }
  require(best > 0, "{0} {1} needs data in more than one {1}.", "validation-by"_option, unit);
  return best;
}

}  // namespace whorl::workflows
