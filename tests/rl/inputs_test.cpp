// What users type: spectra and command templates.
#include <whorl/apps/rl/command_template.h>
#include <whorl/apps/rl/reference.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <cmath>

namespace whorl::rl {
namespace {

using test::error_of;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

Reference reference_of(const std::string& text, bool is_textbook = false) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "spectrum.csv", text);
  return {folder / "spectrum.csv", is_textbook, 2, 0.4};
}

TEST(Reference, RewardsTheMeanSquareOfTheRelativeErrors) {
  const Reference reference = reference_of("1,2\n2,0.5\n3,7\n");
  EXPECT_EQ(reference.reward(std::vector{2.0, 0.5}), 1);
  EXPECT_NEAR(reference.reward(std::vector{3.0, 0.4}), 2 * std::exp(-(0.25 + 0.04) / 2 / 0.4) - 1, 1e-12);
  EXPECT_EQ(reference.reward(std::vector{200.0, 0.5}), -1);
}

// The first shell has 6 modes of |k|^2 = 1 and 12 of 2. Four of each have no wavenumber along x.
TEST(Reference, TakesASolversSpectrumIntoItsOwnConvention) {
  const double outer = std::pow(2, -11.0 / 6);
  const double first = 1 + (4 + 4 * outer) / (6 + 12 * outer);
  const std::vector sent{3.0, 2.0, 1.0};
  EXPECT_THAT(reference_of("1,1\n2,1").from_solver(sent), ElementsAre(3, 2));
  EXPECT_THAT(reference_of("1,1\n2,1", true).from_solver(sent),
              ElementsAre(DoubleNear(3 / first, 1e-12), 2 / flexi_factor(2)));
  EXPECT_NEAR(flexi_factor(30), 1 + 200 / 11226.0, 1e-4);  // by NumPy's count of the modes in the ring and the shell
}

TEST(Reference, ReadsTablesAsPeopleSaveThem) {
  for (const char* text :
       {"k,E,E_min,E_max\n1.0,0.75,0.5,0.8\n2.0,0.25,0.1,0.3\n3.0,0.1,0,1\n",
        "\xef\xbb\xbf\"k\";\"E\"\r\n1;0,75\r\n2;0,25\r\n;\r\n", "# DNS\n\n 0  0\n 2  2.5D-1\n 1  +7.5e-1",
        "# k E\n1 0.75 # the peak\n2 0.25\n", "A title\rk\tE\r1\t0.75\r2\t0.25\r"})
    EXPECT_THAT(reference_of(text).shells(), ElementsAre(0.75, 0.25)) << text;
}

TEST(Reference, NamesWhatIsWrongWithATable) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{{"k,E\n1,1\n", "no line for k = 2"},
                                                                      {"1,1\n2,nan\n", "line 2: E must be"},
                                                                      {"1,1\n2,0\n", "above 0"},
                                                                      {"1,1\n1,2\n2,1\n", "given twice"},
                                                                      {"0.5,1\n", "whole wavenumbers"},
                                                                      {"E,k\n1,1\n2,2\n", "the first column"}})
    EXPECT_THAT(error_of([&] { reference_of(text); }), HasSubstr(cause));
}

TEST(CommandTemplate, KeepsEachValueWithinItsWord) {
  const CommandTemplate command("mpirun  -n 2 'my solver' \"it's\" '' --in={start} --tag {tag} {other} {{slot}}");
  EXPECT_THAT(command.filled({{"start", "a b'; {tag} $(c)"}, {"tag", "t_"}, {"slot", "3"}}),
              ElementsAre("mpirun", "-n", "2", "my solver", "it's", "", "--in=a b'; {tag} $(c)", "--tag", "t_",
                          "{other}", "{3}"));
}

TEST(CommandTemplate, NeedsAStartATagAndClosedQuotes) {
  EXPECT_THAT(error_of([] { const CommandTemplate command("solver {start}"); }), HasSubstr("needs {tag}"));
  EXPECT_THAT(error_of([] { const CommandTemplate command(""); }), HasSubstr("needs {start}"));
  EXPECT_THAT(error_of([] { const CommandTemplate command("'solver {start} {tag}"); }), HasSubstr("never closed"));
}

}  // namespace
}  // namespace whorl::rl
