// Queries for tools that watch kernels run, such as the labs' grader.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace whorl::emulator {

/// Which thread is running, and how many barriers have been passed. The counts only ever grow.
struct ThreadPosition {
  std::uint32_t launch = 0;  ///< The launch's number, or 0 outside a kernel.
  std::uint32_t block = 0;   ///< `block` and `thread` are flat indices, with x fastest.
  std::uint32_t thread = 0;
  std::uint32_t block_barriers = 0;
  std::uint32_t warp_barriers = 0;  ///< Shuffles and the tensor cores' instructions count too.
};

const ThreadPosition& current_position();

/// Returns a name such as "thread (3, 1) of block 2", by the dimensions of the running grid.
std::string name_of_thread(const ThreadPosition& position);

struct SharedVariable {
  std::string name;  ///< Empty for the dynamic shared memory.
  std::span<unsigned char> bytes;
};

/// Returns every `__shared__` variable of the program, and the running grid's dynamic shared memory.
std::vector<SharedVariable> shared_variables();

/// Returns how many `mma` instructions all warps have run so far.
std::int64_t matrix_instructions();

}  // namespace whorl::emulator
