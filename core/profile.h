// The profiler. Code marks stretches of its work with Spans. A span is timed while a Profile exists, and is also an
// NVTX range in a CUDA build.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/core/stream.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl {

/// The category of a span.
enum class Work : std::uint8_t {
  step,
  layer,
  kernel,
  data_wait,
  rank_wait,  ///< The step is waiting for an all-reduce or for a slower rank.
  reading,    ///< Loading data, which overlaps the step.
  sum,        ///< An all-reduce that overlaps the step.
  records,    ///< Logging, validation and checkpoints.
};

/// Collects the spans of all threads. A process can have only one Profile at a time.
class Profile {
 public:
  struct Entry {
    Work work;
    std::string name;
    std::string detail;
    std::string layer;
    bool backward;
    std::string track;  ///< The thread or GPU stream on which the span ran.
    Index step;         ///< The span's step, or 0 outside any step.
    double start;       ///< Seconds since the start of the profile.
    double seconds;
  };

  explicit Profile(Device device);
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  static bool active();

  /// Sets the step number of the spans that start from now on.
  void set_step(Index step);

  /// Waits for the device, and returns the spans that have ended.
  std::vector<Entry> entries() const;

 private:
  friend class Span;
  struct State;
  std::shared_ptr<State> state_;
};

/// Marks a scope as a named stretch of work.
class Span {
 public:
  /// Times the scope on the calling thread.
  Span(Work work, const char* name) : Span(work, name, nullptr) {}
  /// Times the work that is enqueued on `stream` during the scope.
  Span(Work work, const char* name, const Stream* stream, std::string_view detail = {});
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  struct Timing;
  std::unique_ptr<Timing> timing_;
};

/// Attributes the calling thread's kernels to a layer for this scope, along with the backward passes that the scope
/// records.
class LayerScope {
 public:
  /// With an empty name, the work stays attributed to the enclosing layer.
  explicit LayerScope(const std::string& name, bool backward = false);
  ~LayerScope();
  LayerScope(const LayerScope&) = delete;
  LayerScope& operator=(const LayerScope&) = delete;

  static const std::string& current_name();

 private:
  friend class Span;
  std::string name_;
  bool backward_;
  const LayerScope* outer_;
  std::optional<Span> span_;
};

}  // namespace whorl
