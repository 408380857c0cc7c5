// What the host offers to this process.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::host {

/// Bytes that can be used without swapping or passing a control group's limit, such as a Slurm job's.
std::size_t available_memory();

std::size_t peak_resident_memory();

/// The cores that this process may run on.
std::vector<int> allowed_cores();

/// How many cores' worth of time a container allows this job; very many if there is no such limit.
int core_quota();

/// How many threads the CPU kernels use.
int threads();
void set_threads(int count);

/// "1.5 GiB"
std::string format_bytes(std::size_t bytes);

}  // namespace whorl::host
