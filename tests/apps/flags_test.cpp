// The command line, case files, and the commands that only report.
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/hdf5_files.h>

#include <iterator>

namespace whorl::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Flags : public Program {
 protected:
  Outcome train_with_case(const std::string& lines, const std::string& flags = "") const {
    write_file(folder / "case.toml", "data = 'flow.h5'\naxes = 'tyx'\ndevice = 'cpu'\n" + lines);
    return whorl("train case.toml --out run --overwrite " + flags);
  }
};

TEST_F(Flags, EveryCommandHasHelpWithAnExample) {
  for (const std::string command :
       {"", "inspect", "train", "eval", "encode", "decode", "bench step", "bench kernels", "doctor"}) {
    const Outcome help = whorl(command + " --help");
    EXPECT_TRUE(succeeds(help));
    EXPECT_THAT(help.out, HasSubstr("Example:")) << command;
  }
}

TEST_F(Flags, MistakesAreNamed) {
  EXPECT_TRUE(fails(whorl("trian"), "The nearest is 'train'"));
  EXPECT_TRUE(fails(whorl("train --data flow.h5"), "needs --out"));
  EXPECT_TRUE(fails(whorl("train flow.h5"), "put --data before it"));
  for (const auto& [flags, words] : std::vector<std::pair<std::string, std::string>>{
           {"--batch-size 4", "The nearest is --batch;"},
           {"--batch 0", "--batch must be a whole number from 1"},
           {"--steps 1.5", "not '1.5'"},
           {"--lr nan", "--lr must be a number"},
           {"--lr --steps 1", "--lr needs a value"},
           {"--model vae", "one of cae, ai4hpc"},
           {"--steps 1 --epochs 1", "--steps and --epochs exclude each other"},
           {"--model ai4hpc --ratio 8", "--ratio is for --model cae"},
           {"--momentum 0.5", "--momentum is for --optimizer sgd"},
           {"--precision tf32", "needs a GPU"},
           {"--variant conv=fastest", "conv has no variant 'fastest'. Choose from"},
           {"--crop 4,4,4", "the fields have 2 space axes"},
           {"--crop 4,40", "is larger than the samples"},
           {"--validation 0.99", "leaves none of 12 samples"},
           {"--init flow.h5", "flow.h5"}}) {
    EXPECT_TRUE(fails(train("--out run " + flags), words));
  }
  EXPECT_FALSE(exists("run"));
}

TEST_F(Flags, OverrideACaseFileAndItsAlternatives) {
  ASSERT_TRUE(succeeds(train_with_case("epochs = 50\nlr = 1e-3\nweight_decay = 0.5\ncrop = [8, 8]\nno-shuffle = true\n",
                                       "--steps 2 --lr 0.25")));
  const std::string config = text_of("run/config.toml");
  for (const char* line : {"\nsteps = 2\n", "\nlr = 0.25\n", "\nweight-decay = 0.5\n", "\ncrop = [8, 8]\n",
                           "\nno-shuffle = true\n", "\nfields = [\"u\", \"v\"]\n"}) {
    EXPECT_THAT(config, HasSubstr(line));
  }
  EXPECT_THAT(config, Not(HasSubstr("epochs")));
}

TEST_F(Flags, MistakesInACaseFileAreNamed) {
  EXPECT_TRUE(fails(train_with_case("optimiser = 'sgd'"), "line 4: optimiser is not a key. The nearest is optimizer."));
  EXPECT_TRUE(fails(train_with_case("batch = -1"), "case.toml: batch must be a whole number"));
  EXPECT_TRUE(fails(train_with_case("batch = [1, 2]"), "takes one value"));
  EXPECT_TRUE(fails(train_with_case("model = cae"), "case.toml, line 4"));
  EXPECT_TRUE(fails(train_with_case("[train]\nsteps = 1"), "Remove the heading"));
  EXPECT_TRUE(fails(train_with_case("log-every = 1\nlog_every = 2"), "given twice"));
  EXPECT_TRUE(fails(train_with_case("format-version = 2"), "Use a newer Whorl"));
}

TEST_F(Flags, ARunsConfigRepeatsItWhateverItsPathsHold) {
  write_waves("a \"b\" é\\/[1], $x.h5", 6, 10, 14);
  ASSERT_TRUE(succeeds(
      whorl("train --data 'a \"b\" é\\/[1], $x.h5' --axes tyx --device cpu --crop 8 --epochs 3 --seed 4 --out first")));
  ASSERT_TRUE(succeeds(whorl("train first/config.toml --out second")));
  EXPECT_TRUE(text_of("first/model.safetensors") == text_of("second/model.safetensors"));
}

TEST_F(Program, InspectSaysHowDataIsRead) {
  const auto json = whorl("inspect --data flow.h5 unseen.h5 --fields v,u --axes tyx --slice :,2: --json").json();
  EXPECT_EQ(json["samples"], 17);
  EXPECT_EQ(json["shape"], nlohmann::json({8, 14}));
  EXPECT_EQ(json["channels"][1]["name"], "u");
  EXPECT_NEAR(json["channels"][1]["mean"], 100, 0.1);
  EXPECT_NEAR(json["channels"][1]["std"], 3 / std::sqrt(2), 0.05);
  EXPECT_NEAR(json["channels"][0]["min"], -0.5, 1e-3);
  EXPECT_NEAR(json["channels"][0]["max"], 0.5, 1e-3);
}

TEST_F(Program, DoctorAndBenchRunOnTheBestDevice) {
  EXPECT_THAT(whorl("doctor --json").json()["trial"].get<std::string>(), HasSubstr("passed"));
  const auto bench = whorl("bench step --shape 2,3,16,16 --steps 1 --json").json();
  EXPECT_GT(whorl("bench kernels --shape 2,3,16,16 --json").json()["flops"], 0);
  EXPECT_GT(bench["step_ms"], 0);
  EXPECT_GT(bench["peak_bytes"], 2 * 3 * 16 * 16 * 4);
}

TEST_F(Program, BenchWrapsTheDefaultModelsRoundPeriodicAxes) {
  const std::string step = "bench step --device cpu --threads 1 --steps 1 --json --shape 1,2,8,8";
  const auto cae = whorl(step + ",8 --periodic zx").json();
  EXPECT_EQ(cae["periodic"], "xz");
  EXPECT_FALSE(cae.contains("layers"));
  const auto unet = whorl(step + " --model unet --periodic y").json();
  EXPECT_EQ(unet["periodic"], "y");
  EXPECT_THAT(unet["layers"].get<std::vector<std::string>>(), testing::Contains(testing::StartsWith("conv 16")));
  EXPECT_TRUE(fails(whorl("bench kernels --shape 1,2,8 --periodic y"), "Its space axes are x"));
  EXPECT_TRUE(fails(whorl(step + " --periodic xyz"), "Its space axes are yx"));
  EXPECT_TRUE(fails(whorl(step + " --model ai4hpc --periodic x"), "is for --model cae and the surrogates"));
}

TEST_F(Program, TheCustomTrainerLearns) {
  write_hdf5(folder / "still.h5", "velocity", {4, 8, 8, 8, 3}, std::vector<double>(4 * 512 * 3, 0.5),
             {.axes = "tzyxc"});
  const Outcome outcome = run("custom_trainer", "still.h5 weights.safetensors");
  ASSERT_TRUE(succeeds(outcome));
  std::istringstream lines(outcome.out);
  const std::vector<double> losses(std::istream_iterator<double>(lines), {});
  ASSERT_EQ(losses.size(), 20);
  EXPECT_LT(losses.back(), 0.2 * losses.front());
  EXPECT_TRUE(exists("weights.safetensors"));
}

}  // namespace
}  // namespace whorl::test
