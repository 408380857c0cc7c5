// The commands eval, encode and decode.
#include <whorl/io/select/dataset.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>

namespace whorl::test {
namespace {

using testing::HasSubstr;

class Inference : public Program {
 protected:
  void SetUp() override {
    ASSERT_TRUE(succeeds(train("--ratio 4 --steps 5 --network-only --out run")));
    ASSERT_TRUE(succeeds(whorl("encode run --data unseen.h5 --out latent.h5")));
  }
};

TEST_F(Inference, EvalMeasuresWhatEncodeAndDecodeDeliver) {
  ASSERT_TRUE(succeeds(whorl("decode run latent.h5 --out restored.h5")));
  const std::vector<float> truth = values_in("unseen.h5", {"u", "v"}, "tyx");
  const std::vector<float> restored = values_in("restored.h5");
  ASSERT_EQ(restored.size(), truth.size());
  double squared = 0;
  double largest = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    squared += std::pow(restored[i] - truth[i], 2);
    largest = std::max<double>(largest, std::abs(restored[i] - truth[i]));
  }
  const auto values = static_cast<double>(truth.size());
  const Outcome outcome = whorl("eval run --data unseen.h5 --json --picture error.png");
  EXPECT_THAT(outcome.log, HasSubstr("v: values from "));
  const auto json = outcome.json();
  EXPECT_EQ(json["samples"], 5);
  EXPECT_NEAR(json["mse"], squared / values, 1e-4 * squared / values);
  EXPECT_NEAR(json["max_error"], largest, 1e-4);
  EXPECT_DOUBLE_EQ(json["ratio"], values / static_cast<double>(values_in("latent.h5").size()));
  EXPECT_THAT(text_of("error.png"), testing::StartsWith("\x89PNG"));
  EXPECT_THAT(text_of("restored.xdmf"), HasSubstr("Dimensions=\"5 2 10 14\">restored.h5:/fields"));
  EXPECT_EQ(whorl("eval run/model.safetensors --data restored.h5 --json").json()["samples"], 5);
}

TEST_F(Inference, DecodePicksSamples) {
  ASSERT_TRUE(succeeds(whorl("decode run latent.h5 --out all.h5")));
  ASSERT_TRUE(succeeds(whorl("decode run latent.h5 --samples -2: --out 'a<b.h5'")));
  const std::vector<float> all = values_in("all.h5");
  EXPECT_THAT(values_in("a<b.h5"), testing::Pointwise(testing::FloatEq(), std::vector(all.end() - 2 * 280, all.end())));
  EXPECT_THAT(text_of("a<b.xdmf"), HasSubstr(">a&lt;b.h5:/fields"));
  EXPECT_TRUE(fails(whorl("decode run latent.h5 --samples 3:9 --out none.h5"), "which are 0:5"));
}

TEST_F(Inference, TakesFieldsOfOtherSizes) {
  write_waves("large.h5", 2, 17, 9);
  EXPECT_EQ(whorl("eval run --data large.h5 unseen.h5 --json").json()["samples"], 7);
  ASSERT_TRUE(succeeds(whorl("encode run --data large.h5 --out small.h5")));
  ASSERT_TRUE(succeeds(whorl("decode run small.h5 --out restored.h5")));
  EXPECT_EQ(io::Dataset({.paths = {folder / "restored.h5"}}).common_extent(), (Extent{1, 17, 9}));
  EXPECT_TRUE(fails(whorl("encode run --data large.h5 unseen.h5 --out both.h5"), "differ in size"));
}

TEST_F(Inference, AWarningAboutOneFileOfAFolderIsShownWhicheverRankWritesIt) {
  write_waves("many/a.h5", 1, 10, 14);
  write_waves("many/b.h5", 1, 10, 14);
  write_hdf5(folder / "many/b.h5", "p", {600, 600}, std::vector<double>(360'000, 1));
  const Outcome outcome = whorl("encode run --data many --max-error 0.01 --out archive", 2);
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.log, HasSubstr("too large to carry along: /p in many/b.h5"));
}

TEST_F(Inference, RefusesWhatDoesNotFitTheModel) {
  ASSERT_TRUE(succeeds(train("--ratio 4 --steps 6 --out other")));
  ASSERT_TRUE(succeeds(whorl("encode run --data unseen.h5 --no-embed-model --out bare.h5")));
  EXPECT_TRUE(fails(whorl("decode other bare.h5 --out out.h5"), "encoded by another model"));
  EXPECT_TRUE(fails(whorl("decode run flow.h5 --out out.h5"), "was not written by whorl encode"));
  EXPECT_TRUE(fails(whorl("eval run --data flow.h5 --fields u"), "the channels u, v"));
  EXPECT_TRUE(fails(whorl("eval run --data flow.h5 --fields v,u"), "in the order u, v"));
  EXPECT_TRUE(fails(whorl("eval nowhere --data flow.h5"), "There is no run at nowhere"));
  EXPECT_FALSE(exists("out.h5"));
}

TEST_F(Inference, ReplacesNothingUnaskedAndLeavesNothingHalfWritten) {
  const std::string latents = text_of("latent.h5");
  EXPECT_TRUE(fails(whorl("encode run --data flow.h5 --out latent.h5"), "--overwrite"));
  EXPECT_TRUE(fails(whorl("encode run --data flow.h5 --out ./flow.h5 --overwrite"), "is an input"));
  EXPECT_TRUE(fails(whorl("decode run latent.h5 --out latent.h5 --overwrite"), "is an input"));

  std::vector<double> values(2 * 10 * 14, 1);
  write_hdf5(folder / "bad/nan.h5", "u", {2, 10, 14}, values);
  values.back() = NAN;
  write_hdf5(folder / "bad/nan.h5", "v", {2, 10, 14}, values);
  EXPECT_TRUE(fails(whorl("encode run --data bad --out latent.h5 --overwrite"), "NaN"));
  EXPECT_TRUE(text_of("latent.h5") == latents);
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    EXPECT_NE(entry.path().extension(), ".part");
  EXPECT_TRUE(succeeds(whorl("encode run --data flow.h5 --out latent.h5 --overwrite")));
}

}  // namespace
}  // namespace whorl::test
