#include <whorl/codec/entropy/integer_coder.h>

namespace whorl::codec {

IntegerCoder::IntegerCoder() {
  for (int level = 0; level < shifted_level + levels_in_octave; ++level) {
    const int octave = std::min(level / levels_in_octave + lowest_octave, 1);
    const double mean = std::ldexp(1 + (level % levels_in_octave + 0.5) / levels_in_octave, octave);
    const double ratio = mean / (1 + mean);
    // The start counts as much as a dozen symbols that are not 0.
    double count = std::min(12 / ratio, 400.0) * Table::one * (1 - ratio);
    std::array<std::uint32_t, symbols> counts{};
    for (std::uint32_t& entry : counts) {
      entry = static_cast<std::uint32_t>(count) + Table::one / 256;
      count *= ratio;
    }
    counts.back() += Table::one / 16;
    tables_.emplace_back(counts);
  }
}

}  // namespace whorl::codec
