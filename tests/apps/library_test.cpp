// The workflows as a C++ program calls them, several times in one process.
#include <whorl/core/backend/host.h>
#include <whorl/nn/train/fit.h>
#include <whorl/tests/apps/program.h>
#include <whorl/workflows/archive/encode.h>
#include <whorl/workflows/report/report.h>
#include <whorl/workflows/search/tune.h>
#include <whorl/workflows/train/train.h>

#include <array>
#include <cmath>
#include <csignal>

namespace whorl::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;
using workflows::TrainOptions;

class Library : public Program {
 protected:
  /// Returns the options that `Program::train` gives as flags.
  TrainOptions options_for(Index steps) const {
    TrainOptions options{.data = {.paths = {folder / "flow.h5"}, .fields = {"u", "v"}, .axes = "tyx"},
                         .length = {.steps = steps},
                         .records = {.out = folder / "run"}};
    options.machine.device = "cpu";
    return options;
  }

  const dist::World world;
};

TEST_F(Library, TrainsContinuesEncodesAndReportsAsTheCommandDoes) {
  std::vector<std::string> messages;
  const workflows::Context context(world, {.on_message = [&](const std::string& line) { messages.push_back(line); }});
  TrainOptions options = options_for(3);
  EXPECT_EQ(workflows::train(context, options).steps, 3);
  options.length.steps = 6;
  const workflows::TrainResult result = workflows::train(context, options);
  EXPECT_EQ(result.steps, 6);
  EXPECT_EQ(result.paused_by, "");
  EXPECT_THAT(messages, Contains("Continuing from step 3 with `steps` 6 (was 3)."));

  const std::string run = options.records.out;
  const io::Selection unseen{.paths = {folder / "unseen.h5"}};
  EXPECT_EQ(workflows::encode(world, {.run = run, .data = unseen, .out = folder / "latent.h5"}).samples, 5);
  workflows::report(world, {.run = run, .data = unseen, .out = folder / "unseen.html"});
  EXPECT_THAT(text_of("unseen.html"), HasSubstr("unseen.h5"));

  ASSERT_TRUE(succeeds(train("--steps 3 --no-report --out typed")));
  ASSERT_TRUE(succeeds(train("--steps 6 --no-report --out typed")));
  EXPECT_TRUE(read_file(result.model) == text_of("typed/model.safetensors"));
  EXPECT_TRUE(succeeds(whorl("decode run latent.h5 --out restored.h5")));
  EXPECT_THAT(train("--steps 7 --no-report --out run").log, HasSubstr("Continuing from step 6 with --steps 7 (was 6)"));
}

TEST_F(Library, RefusesBadOptionsBeforeItMakesTheFolder) {
  const auto expect_refusal = [&](const std::string& words, const std::function<void(TrainOptions&)>& change) {
    TrainOptions options = options_for(1);
    change(options);
    EXPECT_THAT([&] { workflows::train(world, options); }, ThrowsMessage<InputError>(HasSubstr(words)));
  };
  expect_refusal("`batch` must be a whole number from 1", [](TrainOptions& o) { o.batch.size = 0; });
  expect_refusal("`crop` must be a whole number", [](TrainOptions& o) { o.batch.crop = {-4}; });
  expect_refusal("`lr` must be a number", [](TrainOptions& o) { o.optimizer.lr = NAN; });
  expect_refusal("`optimizer` must be one of adam,", [](TrainOptions& o) { o.optimizer.name = "rmsprop"; });
  expect_refusal("`task` cannot be empty", [](TrainOptions& o) { o.task.name = ""; });
  expect_refusal("`steps` and `epochs` exclude each other", [](TrainOptions& o) { o.length.epochs = 1; });
  expect_refusal("`out` is required", [](TrainOptions& o) { o.records.out = ""; });
  expect_refusal("`momentum` is for `optimizer` sgd", [](TrainOptions& o) { o.optimizer.momentum = 0.5; });
  expect_refusal("`back_pressure` is for `online`", [](TrainOptions& o) { o.online.back_pressure = true; });
  EXPECT_FALSE(exists("run"));
}

TEST_F(Library, ASignalPausesOnlyTheCallThatItReaches) {
  TrainOptions options = options_for(4);
  options.records.no_report = true;
  options.machine.threads = host::threads() + 1;
  const int threads = host::threads();
  const auto signal_at = [&](Index step) {
    return workflows::Context(world, {.on_progress = [step](const nn::Progress& progress) {
                                if (progress.step == step) static_cast<void>(std::raise(SIGTERM));
                              }});
  };
  const auto handler_of = [](int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action.sa_handler;
  };
  const std::array handlers{handler_of(SIGINT), handler_of(SIGTERM), handler_of(SIGUSR1)};

  const workflows::TrainResult paused = workflows::train(signal_at(1), options);
  EXPECT_EQ(paused.paused_by, "SIGTERM");
  EXPECT_EQ(paused.steps, 2);
  EXPECT_EQ(workflows::train(signal_at(4), options).paused_by, "");  // it comes after the last step
  options.length.steps = 8;
  EXPECT_EQ(workflows::train(world, options).steps, 8);

  EXPECT_EQ(handlers, (std::array{handler_of(SIGINT), handler_of(SIGTERM), handler_of(SIGUSR1)}));
  EXPECT_EQ(host::threads(), threads);
}

TEST_F(Library, TunesWithTheProgramThatItIsGiven) {
  write_file(folder / "space.toml", "[space]\nlr = { log-uniform = [1e-4, 1e-2] }\n");
  workflows::TuneOptions options{.shared = options_for(2),
                                 .space_file = folder / "space.toml",
                                 .trials = 2,
                                 .rungs = 1,
                                 .program = folder / "absent"};
  EXPECT_THAT([&] { workflows::tune(world, options); }, ThrowsMessage<InputError>(HasSubstr("Set `program`")));
  EXPECT_FALSE(exists("run"));

  options.program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("whorl");
  const workflows::TuneResult result = workflows::tune(world, options);
  ASSERT_TRUE(result.best.has_value());
  const workflows::TuneResult::Best best = result.best.value_or(workflows::TuneResult::Best{});
  TrainOptions winner = workflows::read_train_options(best.case_file);
  winner.records.pause_at = 1;
  winner.records.no_report = true;
  EXPECT_NEAR(workflows::train(world, winner).validation_vrmse.value_or(NAN), best.validation_vrmse, 1e-6);
}

}  // namespace
}  // namespace whorl::test
