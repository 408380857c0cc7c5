#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/hdf5_files.h>

namespace whorl::test {
namespace {

using testing::HasSubstr;

TEST_P(Solver, TheFortranExampleMeasuresWhatEvalDoes) {
  expect_example_agrees("in_situ_fortran", 1, 0);
  EXPECT_TRUE(fails(run("in_situ_fortran", "nowhere cpu"), "There is no run at 'nowhere'.", 1));
}

TEST_P(Solver, FortranGetsWhatTheCommandsGiveInEveryFormOfCall) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  write_hdf5(folder / "flow.h5", "Re", {12}, counting({12}, 100));
  for (const char* file : {"flow.h5", "unseen.h5"}) write_hdf5(folder / file, "wall", {10, 14}, counting({10, 14}));
  ASSERT_TRUE(
      succeeds(train("--task next-step --history 2 --parameters Re --inputs wall --width 2 --depth 1 --steps 3 "
                     "--no-report --out stepper")));
  ASSERT_TRUE(succeeds(apply_command("encode run --data unseen.h5 --out latent.h5")));
  ASSERT_TRUE(succeeds(apply_command("decode run latent.h5 --out restored.h5")));
  ASSERT_TRUE(succeeds(apply_command("predict stepper --data unseen.h5 --rollout 3 --set Re=104 --out future.h5")));
  const std::vector<float> unseen = values_in("unseen.h5", {"u", "v"}, "tyx");
  write_file(folder / "unseen.bin", {reinterpret_cast<const char*>(unseen.data()), unseen.size() * sizeof(float)});

  const Outcome outcome = run("fortran_solver", device_name());
  ASSERT_TRUE(succeeds(outcome));
  for (const auto& [name, channels] : {std::pair<std::string, Index>{"latent", 1}, {"restored", 2}, {"future", 2}}) {
    for (const char* form : {"-float.bin", "-double.bin", "-address.bin"}) {
      SCOPED_TRACE(name + form);
      const std::string bytes = text_of(name + form);
      std::vector<float> values(bytes.size() / sizeof(float));
      bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
      expect_close(values, values_in(name + ".h5"), channels);
    }
  }
  EXPECT_THAT(outcome.out, HasSubstr("channels u,v, input 2 0 0 2\n"));
  EXPECT_THAT(outcome.out, HasSubstr("2 The axes 'cxy' do not fit a rank of 4."));
  EXPECT_THAT(outcome.out, HasSubstr("2 The input array has the shape (c=2, x=14, y=10, t=5), but"));
  EXPECT_THAT(outcome.out, HasSubstr("2 The input array holds NaN"));
  EXPECT_THAT(outcome.out, HasSubstr("2 The model is NULL."));
}

}  // namespace
}  // namespace whorl::test
