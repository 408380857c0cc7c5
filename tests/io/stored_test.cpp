#include <whorl/io/support/stored_type.h>
#include <whorl/io/write/chunk_shape.h>
#include <whorl/io/write/field_file.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

namespace whorl::io {
namespace {

TEST(StoredTypes, TakeEveryFloat16ToItselfAndOthersToTheNearest) {
  const StoredType half{.bytes = 2};
  for (StoredValue bits = 0; bits < 0x7bff; ++bits) {
    const double gap = half.to_number(bits + 1) - half.to_number(bits);
    ASSERT_EQ(half.from_physical(-half.to_number(bits)), bits | 0x8000U);
    ASSERT_EQ(half.from_physical(half.to_number(bits) + 0.49 * gap), bits);
    ASSERT_EQ(half.from_physical(half.to_number(bits) + 0.51 * gap), bits + 1);
  }
  EXPECT_EQ(half.from_physical(1e9), 0x7bffU);
  EXPECT_EQ(half.from_physical(-INFINITY), 0xfc00U);
  EXPECT_EQ(half.from_physical(NAN), 0x7e00U);
}

TEST(StoredTypes, KeepAPhysicalValueInRangeAndOffFillValues) {
  const StoredType packed{.kind = StoredType::Kind::signed_integer,
                          .bytes = 2,
                          .scale = 0.5,
                          .offset = 100,
                          .fill_values = {8, 32767},
                          .valid_min = -10};
  EXPECT_EQ(packed.from_physical(101.6), 3U);
  EXPECT_EQ(packed.from_physical(104.1), 9U);
  EXPECT_EQ(packed.from_physical(103.9), 7U);
  EXPECT_EQ(packed.from_physical(1e30), 32766U);
  EXPECT_EQ(packed.to_physical(packed.from_physical(0)), 95);
  EXPECT_EQ(packed.from_physical(NAN), 8U);
  EXPECT_TRUE(std::isnan(packed.to_physical(8)));

  const StoredType wide{.kind = StoredType::Kind::unsigned_integer, .bytes = 8};
  EXPECT_EQ(wide.from_physical(1e30), ~StoredValue{0});
  EXPECT_EQ(wide.from_physical(-3), 0U);

  StoredTypes types;
  types.add(0, {packed, wide});
  types.add(5, {{}, {.bytes = 8, .fill_values = {~StoredValue{0}}, .marks_gaps = true}});
  const StoredTypes copy = StoredTypes::from_text(types.to_text(), 2, "It");
  EXPECT_EQ(copy.of(4), (std::vector{packed, wide}));
  EXPECT_EQ(copy.of(5), types.of(9));
  EXPECT_THAT(test::error_of([&] { StoredTypes::from_text(types.to_text(), 3, "It"); }), testing::HasSubstr("damaged"));
}

TEST(Chunks, FitTheBoxesAndWasteLittleAtTheEdges) {
  using detail::Indices;
  EXPECT_EQ(detail::chunk_shape_for({4, 2, 512, 512, 512}, {1, 2, 128, 128, 128}, 4), (Indices{1, 2, 16, 16, 128}));
  EXPECT_EQ(detail::chunk_shape_for({1000, 4, 4, 4}, {1, 4, 4, 4}, 4), (Indices{29, 4, 4, 4}));
  for (Index length = 65; length < 300; ++length) {
    const Indices chunk = detail::chunk_shape_for({length, length, length}, {64, 64, 64}, 4);
    for (const Index side : chunk) EXPECT_LE(round_up(length, side), length + length / 20);
  }
}

TEST(Archives, KeepLongTextsAndAttachmentsUnderChecksums) {
  const test::TemporaryFolder folder;
  const std::string file = folder / "archive.h5";
  const FieldWriter::Attributes text{
      {"short", "µ"}, {"middling", std::string(9000, 'm')}, {"long", std::string(70'000, 'l')}};
  const Attachments attachments{.bytes = {{"empty", ""}, {"mask", std::string(300'001, 'k')}}};
  FieldWriter writer(file, "latent", {}, "x", text, attachments, {.is_archive = true});
  writer.write(0, std::vector<float>{1});
  writer.commit();
  auto attributes = read_text_attributes(file);
  attributes.erase("whorl_format_version");
  EXPECT_EQ(attributes, text);
  EXPECT_EQ(read_attachment(file, "mask"), attachments.bytes.at("mask"));
  EXPECT_EQ(read_attachment(file, "empty"), "");
  EXPECT_EQ(read_attachment(file, "other"), std::nullopt);

  // HDF5 1.10 leaks each object header whose checksum is wrong, so another process reads the damaged files.
  const auto print_error_and_exit = [&] {
    std::cerr << test::error_of([&] {
      read_text_attributes(file);
      read_attachment(file, "mask");
    });
    std::_Exit(0);
  };
  const std::string whole = read_text(file);
  for (const char letter : {'m', 'l', 'k'}) {
    std::string damaged = whole;
    ++damaged.at(whole.find(std::string(100, letter)));
    write_atomically(file, damaged);
    EXPECT_EXIT(print_error_and_exit(), testing::ExitedWithCode(0), "damaged");
  }
}

}  // namespace
}  // namespace whorl::io
