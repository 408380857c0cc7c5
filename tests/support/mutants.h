// Seeded mutants of a parser's input. WHORL_FUZZ_SECONDS=600 turns each test that uses them into a fuzzer.
#pragma once

#include <whorl/core/error.h>
#include <whorl/core/random.h>
#include <whorl/tests/support/expectations.h>

#include <cstdlib>
#include <ctime>

namespace whorl::test {

inline std::string mutant_of(std::string text, std::size_t reach, const Random& random) {
  constexpr std::string_view telling("0123456789-,:.()[]{}'\" \xff\x7f\x80\0", 27);
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t bound) { return random.below(draws++, static_cast<Index>(bound)); };
  for (Index edits = 1 + below(3); edits > 0 && !text.empty(); --edits) {
    const Index at = below(std::min(reach, text.size()));
    const char letter = below(2) == 0 ? telling[below(telling.size())] : static_cast<char>(text[at] ^ 1 << below(8));
    switch (below(10)) {
      case 0: text.resize(at); break;
      case 1: text.erase(at, 1); break;
      case 2: text.insert(at, 1 + below(20), letter); break;
      case 3: text.erase(at, below(40)); break;
      case 4: text.insert(at, text.substr(below(text.size()), below(40))); break;
      default: text[at] = letter;
    }
  }
  return text;
}

/// Calls `attempt` on mutants of the first `reach` bytes of the originals. Some must be refused, and only with an
/// InputError. Returns how many were not. A fuzzer also mutates those further.
inline int mutate(std::vector<std::string> originals, std::size_t reach,
                  const std::function<void(const std::string&)>& attempt, int mutants = 1500) {
  const char* seconds = std::getenv("WHORL_FUZZ_SECONDS");
  const std::clock_t end = seconds != nullptr ? std::clock() + std::stol(seconds) * CLOCKS_PER_SEC : 0;
  const std::size_t given = originals.size();
  int accepted = 0;
  int tried = 0;
  for (; (tried < mutants || std::clock() < end) && !testing::Test::HasFailure(); ++tried) {
    const Random random = Random(7).fork(tried);
    const std::string text = mutant_of(originals[tried % originals.size()], reach, random);
    SCOPED_TRACE(testing::PrintToString(text));
    try {
      attempt(text);
      ++accepted;
      if (tried < mutants) continue;
      originals.resize(std::min<std::size_t>(originals.size() + 1, 8 * given), text);
      originals[given + accepted % (originals.size() - given)] = text;
    } catch (const InputError& error) {
      EXPECT_STRNE(error.what(), "");
    }
  }
  EXPECT_LT(accepted, tried);
  testing::Test::RecordProperty("mutants", tried);
  return accepted;
}

}  // namespace whorl::test
