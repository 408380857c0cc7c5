// The profile, forced variants and the kernel benchmarks. What they time is not tested, only that they account for it.
#include <whorl/kernels/table.h>
#include <whorl/nn/modules/precision.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/devices.h>

#include <map>
#include <set>

namespace whorl::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using Profiling = Program;
using Names = std::set<std::string>;

/// The spans of a Chrome trace, by "rank N/track".
std::map<std::string, std::vector<json>> tracks_of(const json& trace) {
  std::map<int, std::string> names;
  std::map<std::string, std::vector<json>> tracks;
  for (const json& event : trace["traceEvents"]) {
    if (event["ph"] == "M") {
      names[event.value("tid", event["pid"].get<int>())] = event["args"]["name"];
    } else {
      tracks[names.at(event["pid"]) + "/" + names.at(event["tid"])].push_back(event);
    }
  }
  return tracks;
}

Names names_in(const std::vector<json>& spans, const std::string& category) {
  Names names;
  for (const json& span : spans) {
    if (span["cat"] == category) names.insert(span["name"].get<std::string>());
  }
  return names;
}

TEST_F(Profiling, AProfileHasEachRankStreamLayerAndWaitAndChangesNoWeight) {
  for (const Device device : devices()) {
    const std::string flags =
        std::string("train --data flow.h5 --axes tyx --model ai4hpc --crop 4,4 --batch 2 --steps 3 --overwrite") +
        plain_flags + " --device " + (device.is_cuda() ? "cuda" : "cpu");
    const int ranks = !device.is_cuda() || devices().size() > 2 || gpu_of(device).is_emulated() ? 2 : 1;
    const Outcome outcome = whorl(flags + " --profile --out run", ranks, "WHORL_EMULATOR_GPUS=2");
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.log, HasSubstr(text_of("run/profile.txt")));
    EXPECT_THAT(outcome.log, AllOf(HasSubstr("steps 2 to 3"), HasSubstr("\nconv.7 "), HasSubstr("\noptimizer.sgd ")));

    const auto tracks = tracks_of(json::parse(text_of("run/profile.trace.json")));
    for (int rank = 0; rank < ranks; ++rank) {
      const auto track = [&](const char* on_cpu, const char* on_gpu) {
        return tracks.at("rank " + std::to_string(rank) + "/" + (device.is_cuda() ? on_gpu : on_cpu));
      };
      const std::vector<json> main = track("host", "GPU stream 0");
      EXPECT_THAT(names_in(main, "layer"), IsSupersetOf({"conv.0", "conv.0 backward", "loss", "optimizer"}));
      EXPECT_THAT(names_in(main, "kernel"), Contains("norm.statistics"));
      EXPECT_EQ(std::ranges::count(main, "step", [](const json& span) { return span["cat"]; }), 3);
      EXPECT_EQ(names_in(track("host", "host"), "data wait"), Names{"wait for a batch"});
      if (ranks == 1) continue;
      EXPECT_THAT(names_in(main, "rank wait"), Contains("wait for sums"));
      EXPECT_EQ(names_in(track("sums", "GPU stream 1"), "sum"), Names{"all-reduce"});
    }

    const std::string profiled = text_of("run/model.safetensors");
    ASSERT_TRUE(succeeds(whorl(flags + " --out run", ranks, "WHORL_EMULATOR_GPUS=2")));
    EXPECT_TRUE(text_of("run/model.safetensors") == profiled);
    EXPECT_FALSE(exists("run/profile.trace.json"));
  }
}

TEST_F(Profiling, AForcedConvolutionRunsInsideAProfileOfTwentySteps) {
  const auto profile_with = [&](const std::string& variant) {
    EXPECT_TRUE(
        succeeds(train("--model ai4hpc --crop 4,4 --steps 22 --out run --overwrite --profile --variant " + variant)));
    return text_of("run/profile.txt");
  };
  EXPECT_THAT(profile_with("conv=direct"), AllOf(HasSubstr("steps 2 to 20"), Not(HasSubstr("winograd"))));
  EXPECT_THAT(profile_with("conv=winograd"), AllOf(testing::ContainsRegex("\nfused.conv +winograd +6 "),
                                                   testing::ContainsRegex("\nfused.conv +direct +2 ")));
  EXPECT_THAT(profile_with("fused=composed conv=direct"),
              AllOf(HasSubstr("\nconv.forward "), Not(HasSubstr("\nfused.conv "))));
}

TEST_F(Profiling, TheKernelBenchmarksReachEveryVariant) {
  for (const Device device : devices()) {
    const std::string flags = device.is_cuda() ? "--tiny --cuda --bf16" : "--tiny";
    const Outcome listed = run("whorl-kernel-bench", flags + " --benchmark_list_tests");
    ASSERT_TRUE(succeeds(listed));
    for (const kernels::Table* table : kernels::Table::all()) {
      for (const kernels::Table::Row& row : table->rows()) {
        const bool applies = row.target == (device.is_cuda() ? kernels::Target::cuda : kernels::Target::cpu);
        if (row.name == "bf16" && !nn::can_run(nn::Precision::bf16, device)) continue;
        // The loader's kernels read where their arguments say, so they cannot be given operands of their own.
        if (!applies || table->name().starts_with("batch.") || row.name.find('#') != std::string::npos) continue;
        EXPECT_THAT(listed.out,
                    testing::ContainsRegex("/" + table->name() + "/[0-9x#]+/" + std::string(row.name) + "/"));
      }
    }

    const std::string some = device.is_cuda() ? " --benchmark_filter='^(other|cae)/'" : "";
    const Outcome timed = run("whorl-kernel-bench", "--benchmark_format=json " + (flags + some));
    ASSERT_TRUE(succeeds(timed));
    const json report = timed.json();
    EXPECT_TRUE(report["context"].contains("ceiling GFLOP/s"));
    for (const json& result : report["benchmarks"]) EXPECT_GT(result.value("% memory", 0.0), 0) << result;
  }
  EXPECT_THAT(run("whorl-kernel-bench", "--fast").log, HasSubstr("There is no flag --fast"));
}

}  // namespace
}  // namespace whorl::test
