#pragma once

namespace whorl {

/// While one lives, this thread's ops check shapes, choose kernels and take memory, but nothing is computed,
/// copied or sent. Rehearsing a step fills the pool, and shows at once and on each rank alone whether it fits.
class DryRun {
 public:
  DryRun();
  ~DryRun();
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  static bool active();

  /// While one lives, work is real again.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    int paused_;
  };
};

}  // namespace whorl
