#include <png.h>
#include <whorl/io/images/canvas.h>
#include <whorl/io/images/picture.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace whorl::io {
namespace {

using testing::HasSubstr;

constexpr Colour white{255, 255, 255};

struct Image {
  Index width;
  Index height;
  std::vector<Colour> pixels;

  /// The colours of the cells along a line across the picture.
  std::vector<Colour> cells_at(Index y) const {
    std::vector<Colour> cells;
    std::unique_copy(&pixels[y * width], &pixels[(y + 1) * width], std::back_inserter(cells));
    std::erase(cells, white);
    return cells;
  }
};

Image draw(const std::vector<Comparison>& channels) {
  const test::TemporaryFolder folder;
  const std::string path = folder / "picture.png";
  write_comparison_picture(path, channels);

  png_image png{.version = PNG_IMAGE_VERSION};
  EXPECT_NE(png_image_begin_read_from_file(&png, path.c_str()), 0);
  png.format = PNG_FORMAT_RGB;
  Image image{png.width, png.height, std::vector<Colour>(Index{png.width} * png.height)};
  EXPECT_NE(png_image_finish_read(&png, nullptr, image.pixels.data(), 0, nullptr), 0);
  return image;
}

Comparison ramp(Index height, Index width) {
  std::vector<float> values(height * width);
  std::iota(values.begin(), values.end(), 0.0F);
  return {"ramp", height, width, values, values};
}

double luma(Colour colour) { return 0.2126 * colour[0] + 0.7152 * colour[1] + 0.0722 * colour[2]; }

TEST(Picture, SharesOneScaleAndShowsTheSignOfTheError) {
  const Image image = draw({{"u", 2, 3, {5, 6, 7, 0, 1, 2}, {5, 6, 7, 1, 0, 2}}});
  const std::vector<Colour> cells = image.cells_at(image.height / 4);
  ASSERT_EQ(cells.size(), 9U);
  EXPECT_EQ(cells[0], cells[4]);
  EXPECT_EQ(cells[1], cells[3]);
  EXPECT_EQ(cells[2], cells[5]);
  EXPECT_GT(cells[6][0], 2 * cells[6][2]) << "too high is red";
  EXPECT_GT(cells[7][2], 2 * cells[7][0]) << "too low is blue";
  EXPECT_GT(luma(cells[8]), 240) << "exact is nearly white";
}

TEST(Picture, LargerValuesAreLighter) {
  const Image image = draw({ramp(32, 32)});
  double above = 256;
  for (Index y = image.height / 5; y < image.height * 4 / 5; y += 13) {
    const double here = luma(image.cells_at(y).front());
    EXPECT_LT(here, above);
    above = here;
  }
}

TEST(Picture, ValuesThatAreNotFiniteAreBlackAndLeaveTheScaleAlone) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const float infinity = std::numeric_limits<float>::infinity();
  const Image clean = draw({{"u", 1, 2, {0, 1}, {0, 1}}});
  const Image spoilt = draw({{"u", 1, 2, {0, 1}, {nan, infinity}}});
  const std::vector<Colour> expected = clean.cells_at(clean.height / 2);
  EXPECT_THAT(spoilt.cells_at(spoilt.height / 2), testing::ElementsAre(expected[0], expected[1], Colour{}, Colour{}));
}

TEST(Picture, IsReadableWhateverTheSizeOfTheField) {
  for (const Comparison& channel : {ramp(1, 1), ramp(17, 17), ramp(3, 5000), ramp(5000, 3)}) {
    const Image image = draw({channel});
    EXPECT_THAT(image.width, testing::AllOf(testing::Gt(900), testing::Le(2000)));
    EXPECT_THAT(image.height, testing::AllOf(testing::Gt(100), testing::Lt(800)));
  }
}

TEST(Picture, HasARowForEachChannel) {
  const Index one = draw({ramp(2, 40)}).height;
  const Index two = draw({ramp(2, 40), ramp(2, 40)}).height;
  EXPECT_GT(two, one * 3 / 2);
}

TEST(Picture, APngCarriesItsScalesAsADescription) {
  const test::TemporaryFolder folder;
  const std::vector<Comparison> channels{{"ω", 1, 2, {1, 4}, {1.5, 4}}};
  const std::string caption = write_comparison_picture(folder / "picture.png", channels);
  EXPECT_THAT(caption, HasSubstr("ω: values from 1 (violet) to 4 (yellow), errors from -0.5 (blue) to 0.5 (red)"));
  EXPECT_THAT(test::read_file(folder / "picture.png"), HasSubstr(caption));
}

TEST(Picture, AnSvgHasTitlesAndNumbers) {
  const test::TemporaryFolder folder;
  write_comparison_picture(folder / "picture.svg", std::vector<Comparison>{{"a<b", 1, 2, {1, 4}, {1.5, 4}}});
  const std::string svg = test::read_file(folder / "picture.svg");
  EXPECT_THAT(svg, testing::StartsWith("<svg "));
  for (const char* part :
       {">a&lt;b: input<", ">reconstruction<", ">error<", ">2.5<", ">-0.5<", "image/png;base64,iVBOR"})
    EXPECT_THAT(svg, HasSubstr(part));
}

TEST(Picture, RefusesPlanesOfTheWrongSize) {
  EXPECT_THAT(test::error_of([] { draw({{"p", 2, 2, {1, 2, 3, 4}, {1, 2, 3}}}); }), HasSubstr("'p' as 2 x 2"));
  EXPECT_THAT(test::error_of([] { draw({}); }), HasSubstr("at least one channel"));
}

}  // namespace
}  // namespace whorl::io
