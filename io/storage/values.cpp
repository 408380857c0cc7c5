#include <whorl/io/storage/values.h>
#include <whorl/io/support/half.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace whorl::io::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

using Kind = NumberType::Kind;

template <class Value, class Stored>
Value converted(Stored stored) {
  if constexpr (std::is_same_v<Value, Stored>) {
    return stored;
  } else if constexpr (!std::is_same_v<Value, StoredValue>) {
    return static_cast<Value>(static_cast<double>(stored));
  } else if constexpr (std::is_integral_v<Stored>) {
    return static_cast<StoredValue>(static_cast<std::int64_t>(stored));
  } else {
    StoredValue bits = 0;
    std::memcpy(&bits, &stored, sizeof(stored));
    return bits;
  }
}

template <class Stored>
Stored load(const std::byte* from, bool swaps) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, from, sizeof(Stored));
  if (swaps) bits = __builtin_bswap64(bits) >> (64 - 8 * sizeof(Stored));
  Stored stored;
  std::memcpy(&stored, &bits, sizeof(Stored));
  return stored;
}

template <class Stored, class Value>
void convert_as(bool swapped, const std::byte* stored, const Run& run, Value* values) {
  stored += run.from * sizeof(Stored);
  values += run.to;
  if (std::is_same_v<Stored, Value> && !swapped && run.from_step == 1 && run.to_step == 1) {
    std::memcpy(values, stored, run.count * sizeof(Value));
    return;
  }
  // Each of the usual cases gets a loop of its own, with constants that the compiler can make vectors of.
  const auto copy = [=, count = run.count](bool swaps, Index from_step, Index to_step) {
    for (Index i = 0; i < count; ++i)
      values[i * to_step] = converted<Value>(load<Stored>(stored + i * from_step * sizeof(Stored), swaps));
  };
  if (run.from_step != 1 || run.to_step != 1) {
    copy(swapped, run.from_step, run.to_step);
  } else if (swapped) {
    copy(true, 1, 1);
  } else {
    copy(false, 1, 1);
  }
}

/// As whichever of the types has this size.
template <class... Stored, class Value>
void convert_by_size(const NumberType& type, const std::byte* stored, const Run& run, Value* values) {
  ((type.bytes == sizeof(Stored) ? convert_as<Stored>(type.big_endian, stored, run, values) : void()), ...);
}

}  // namespace

StoredType stored_type_of(const NumberType& type) {
  if (type.kind == Kind::foreign) return {.bytes = 8};
  StoredType stored{.bytes = static_cast<int>(type.bytes)};
  if (type.kind == Kind::signed_integer) stored.kind = StoredType::Kind::signed_integer;
  if (type.kind == Kind::unsigned_integer) stored.kind = StoredType::Kind::unsigned_integer;
  return stored;
}

bool is_type_of(const Values& values, const NumberType& type) {
  if (std::holds_alternative<StoredValue*>(values)) return type.bytes == 8 && !type.big_endian;
  return type.kind == Kind::floating && !type.big_endian &&
         type.bytes == (std::holds_alternative<float*>(values) ? 4 : 8);
}

void convert(const NumberType& type, const std::byte* stored, const Run& run, const Values& values) {
  std::visit(
      [&](auto* to) {
        if (type.kind == Kind::floating) convert_by_size<Half, float, double>(type, stored, run, to);
        if (type.kind == Kind::signed_integer)
          convert_by_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type, stored, run, to);
        if (type.kind == Kind::unsigned_integer)
          convert_by_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type, stored, run, to);
      },
      values);
}

void place(const NumberType& type, const std::byte* box, const Indices& box_shape, const Overlap& part,
           const Hyperslab& slab, const Values& values) {
  for_each_run(part.in_box, strides_of(box_shape), part.in_slab, strides_of(counts_of(slab)),
               [&](const Run& run) { convert(type, box, run, values); });
}

void set_to_nan(const Hyperslab& part, const Hyperslab& slab, const Values& values) {
  const StoredValue nan =
      std::holds_alternative<StoredValue*>(values) ? StoredType::gap : std::bit_cast<StoredValue>(double{NAN});
  const Indices strides = strides_of(counts_of(slab));
  for_each_run(part, strides, part, strides, [&](Run run) {
    run.from = run.from_step = 0;
    convert(double_type, reinterpret_cast<const std::byte*>(&nan), run, values);
  });
}

}  // namespace whorl::io::detail
