// Where a step's time goes. Code marks stretches of its work as Spans. Each is an NVTX range in a build with CUDA, and
// is timed while a Profile lives.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/core/stream.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl {

enum class Work : std::uint8_t {
  step,
  layer,
  kernel,
  data_wait,
  rank_wait,  ///< The step stands still for a sum, or for a slower rank.
  reading,    ///< This and `sum` go on beside the step.
  sum,
  records,  ///< Logging, validation and checkpoints.
};

/// A process has one at a time. It sees the spans of all threads.
class Profile {
 public:
  struct Entry {
    Work work;
    std::string name;
    std::string detail;
    std::string layer;
    bool backward;
    std::string track;  ///< A thread or a GPU's stream.
    Index step;         ///< 0 outside one.
    double start;       ///< In seconds, from the start of the profile.
    double seconds;
  };

  explicit Profile(Device device);
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  static bool active();

  /// For the spans that start from now on.
  void set_step(Index step);

  /// The spans that have ended. Waits for the device.
  std::vector<Entry> entries() const;

 private:
  friend class Span;
  struct State;
  std::shared_ptr<State> state_;
};

class Span {
 public:
  /// Of this thread's time.
  Span(Work work, const char* name) : Span(work, name, nullptr) {}
  /// Of the work that is enqueued on a stream meanwhile.
  Span(Work work, const char* name, const Stream* stream, std::string_view detail = {});
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  struct Timing;
  std::unique_ptr<Timing> timing_;
};

/// While one lives, this thread's kernels belong to a layer, and so do the backward passes that it records.
class InLayer {
 public:
  /// Without a name, the work stays in the layer round it.
  explicit InLayer(const std::string& name, bool backward = false);
  ~InLayer();
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;

  static const std::string& current_name();

 private:
  friend class Span;
  std::string name_;
  bool backward_;
  const InLayer* outer_;
  std::optional<Span> span_;
};

}  // namespace whorl
