#include <whorl/codec/version_2/lattice.h>

namespace whorl::codec::version_2 {
namespace {

double tolerance_of(const io::StoredType& type, double bound) {
  if (type.is_discrete) return 0;
  // The last hundredth is left for the rounding errors of whoever unpacks the values.
  const double tolerance = type.is_packed() ? 0.99 * bound / std::abs(type.scale) : bound;
  if (type.is_integer()) return std::floor(std::min(tolerance, 0x1p50));
  return std::min(tolerance, type.bytes == 8 ? 0x1p1020 : 0x1p120);
}

}  // namespace

Lattice::Lattice(const io::StoredType& type, double bound, io::StoredValue origin)
    : type_(type),
      is_packed_(type.is_packed()),
      tolerance_(tolerance_of(type, bound)),
      // Each integer has exactly one point within the tolerance, even if that is 0.
      unit_((2 * tolerance_ + (type.is_integer() ? 1 : 0)) / units_in_a_step),
      exists_(type.is_integer() || tolerance_ > (type.bytes == 8 ? 0x1p-1018 : FLT_MIN)),
      origin_number_(type.to_number(origin)),
      lowest_(type.lowest()),
      origin_rank_(origin - lowest_),
      highest_rank_(type.highest() - lowest_) {}

io::StoredValue Lattice::value_at(double position) const {
  if (!type_.is_integer()) {
    const double number = origin_number_ + position;
    return std::abs(number) >= DBL_MIN ? type_.from_number(number) : 0;
  }
  const double distance = std::floor(position + 0.5);
  const std::uint64_t length = std::abs(distance) < 0x1p64 ? static_cast<std::uint64_t>(std::abs(distance)) : ~0ULL;
  return lowest_ + (distance < 0 ? origin_rank_ - std::min(length, origin_rank_)
                                 : origin_rank_ + std::min(length, highest_rank_ - origin_rank_));
}

}  // namespace whorl::codec::version_2
