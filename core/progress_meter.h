// Lets a long loop report how far it has come, without knowing who shows that to the user.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <mutex>
#include <string>

namespace whorl {

/// How far one long piece of work has come.
struct WorkDone {
  std::string activity;  ///< Such as "Encoding".
  Index done = 0;
  Index total = 0;
  bool has_ended = false;  ///< This is the last report. The work may have stopped short of `total`.
};

/// For its lifetime, passes on the reports of the meters that the calling thread makes.
class WorkListener {
 public:
  explicit WorkListener(std::function<void(const WorkDone&)> on_work);
  ~WorkListener();
  WorkListener(const WorkListener&) = delete;
  WorkListener& operator=(const WorkListener&) = delete;

 private:
  friend class ProgressMeter;

  std::function<void(const WorkDone&)> on_work_;
  WorkListener* outer_;
};

/// Counts the finished parts of one loop. Meters that are made inside that loop stay silent.
class ProgressMeter {
 public:
  explicit ProgressMeter(std::string activity, Index total = 1000);
  ~ProgressMeter();
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;

  /// Any thread may call this.
  void advance(Index parts = 1);
  /// Advances to this share of the total, for work that has no even parts to count. The meter never goes back.
  void reach(double share);

 private:
  WorkListener* listener_;
  WorkDone work_;
  std::mutex mutex_;
};

}  // namespace whorl
