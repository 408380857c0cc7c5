// The memory and cores that the host allows this process.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::host {

/// Returns the bytes that can be used without swapping or exceeding a cgroup limit, such as a Slurm job's.
std::size_t available_memory();

std::size_t peak_resident_memory();

/// Returns the cores that this process may run on.
std::vector<int> allowed_cores();

/// Returns a container's CPU quota in cores, or a very large number if there is no quota.
int core_quota();

/// Returns the number of threads that the CPU kernels use.
int threads();
void set_threads(int count);

/// Returns a size as text, such as "1.5 GiB".
std::string format_bytes(std::size_t bytes);

}  // namespace whorl::host
