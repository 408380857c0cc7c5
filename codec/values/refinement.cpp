#include <whorl/codec/values/refinement.h>

namespace whorl::codec {
namespace {

/// A distance that does not fit the code becomes 0, and the encoder's check then mends the value.
Index within_code(double steps) { return std::abs(steps) < IntegerCoder::largest ? std::llround(steps) : 0; }

Index steps_between(std::uint64_t from, std::uint64_t to, std::uint64_t step) {
  const std::uint64_t distance = to < from ? from - to : to - from;
  const std::uint64_t steps = distance / step + (distance % step > step / 2 ? 1 : 0);
  if (steps >= IntegerCoder::largest) return 0;
  return static_cast<Index>(to < from ? -steps : steps);
}

/// Returns the mean magnitude of an error of up to half a coarse step, in fine steps.
float expected_steps(double coarse, double fine) { return static_cast<float>(std::min(coarse / fine / 4, 0x1p54)); }

}  // namespace

template <class Coder>
void refine(Coder& coder, IntegerCoder& integers, const Channel& channel, std::vector<io::StoredValue>& restored) {
  const io::StoredType& type = channel.type;
  const NumberLine line = channel.line();
  const Ranks ranks(type, channel.header.unused_bits);
  const double unused = std::ldexp(1, channel.header.unused_bits);
  channel.for_each_ordinary([&](Index cell, Index frame) {
    const double tolerance = channel.header.tolerance_of(frame);
    const double coarse = channel.header.step_of(frame, type);
    io::StoredValue& value = restored[cell];
    const io::StoredValue wanted = Coder::is_encoder ? channel.values[cell] : value;
    if (type.is_integer()) {
      const std::uint64_t step = 2 * static_cast<std::uint64_t>(std::min(tolerance, 0x1p61)) + 1;
      const Index steps = integers.code(coder, steps_between(ranks.of(value), ranks.of(wanted), step),
                                        expected_steps(coarse, static_cast<double>(step)));
      value = line.moved(ranks.of(value), steps < 0, std::abs(steps) * step);
      return;
    }
    const double number = type.to_number(value);
    const double spacing = spacing_at(std::abs(number) + coarse, type.bytes);
    if (2 * spacing * unused < tolerance) {
      const double step = 2 * (tolerance - spacing);
      const Index steps =
          integers.code(coder, within_code((type.to_number(wanted) - number) / step), expected_steps(coarse, step));
      value = line.nearest_to(number + step * static_cast<double>(steps));
    } else {
      const Index steps = integers.code(coder, steps_between(ranks.of(value), ranks.of(wanted), 1),
                                        expected_steps(coarse, spacing * unused));
      value = ranks.value_at(ranks.of(value) + steps);
    }
  });
}

template void refine(RangeEncoder&, IntegerCoder&, const Channel&, std::vector<io::StoredValue>&);
template void refine(RangeDecoder&, IntegerCoder&, const Channel&, std::vector<io::StoredValue>&);

}  // namespace whorl::codec
