# shellcheck shell=bash
# Configuring and compiling the build trees.

# A core and 1.5 GiB for each job, within any limit on this control group.
job_count() {
  if [[ -n ${WHORL_JOBS:-} ]]; then
    echo "$WHORL_JOBS"
    return
  fi
  local cores kibibytes limit jobs
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  kibibytes=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
  limit=$(cat "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max" 2>/dev/null) || true
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit / 1024 < kibibytes)); then kibibytes=$((limit / 1024)); fi
  jobs=$((kibibytes / (1536 * 1024)))
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# Whether the release tree, once configured, found all that the CUDA code needs.
has_cuda() { grep -q '^WHORL_CUDA_MODE:INTERNAL=ON$' build/release/CMakeCache.txt; }

# Runs CMake, showing only its warnings and Whorl's own remarks unless it fails.
quiet_cmake() {
  local log
  if ! log=$(cmake "$@"); then
    echo "$log" >&2
    die "'cmake $*' failed."
  fi
  sed -n 's/^-- Whorl: /==> /p' <<<"$log" >&2
}

# configure PRESET [CMAKE ARGUMENT...]
configure() {
  local preset=$1
  shift
  if [[ $preset == sanitized && ! -f build/release/CMakeCache.txt ]]; then configure release; fi
  if [[ $preset == sanitized ]] && ! has_cuda; then
    set -- -DWHORL_CUDA=OFF "$@"
  elif [[ $preset != release ]]; then
    need emulator
  fi
  say "Configuring build/$preset"
  quiet_cmake --preset "$preset" "$@"
}

# test_names PRESET: prints the names of a configured tree's tests.
test_names() { ctest --test-dir "build/$1" --show-only | sed -n 's/^ *Test *#[0-9]*: //p'; }

# compile PRESET TARGET...
compile() {
  say "Building build/$1"
  cmake --build "build/$1" --target "${@:2}" --parallel "$(job_count)"
}
