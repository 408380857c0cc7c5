// What a tool that watches kernels run, such as the labs' grader, may ask of the emulator.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace whorl::emulator {

/// Which thread is running, and after how many synchronisations. The counts only ever grow.
struct Turn {
  std::uint32_t launch = 0;  ///< 0 outside a kernel.
  std::uint32_t block = 0;   ///< This and `thread` count x fastest.
  std::uint32_t thread = 0;
  std::uint32_t block_barriers = 0;
  std::uint32_t warp_barriers = 0;  ///< Shuffles and the tensor cores' instructions count too.
};

const Turn& current_turn();

/// "thread (3, 1) of block 2", in the running grid.
std::string name_of_thread(const Turn& turn);

struct SharedVariable {
  std::string name;  ///< Empty for the dynamic shared memory.
  std::span<unsigned char> bytes;
};

/// All of the program's, and the running grid's dynamic shared memory.
std::vector<SharedVariable> shared_variables();

/// How many `mma` instructions warps have run.
std::int64_t matrix_instructions();

}  // namespace whorl::emulator
