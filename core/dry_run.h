// Dry runs, which allocate a step's memory and choose its kernels without computing anything.
#pragma once

namespace whorl {

/// Puts the calling thread in a dry run for this scope. Ops check shapes, choose kernels and allocate, but nothing is
/// computed, copied or sent. A dry run of a step fills the memory pool, so each rank learns quickly, and without
/// communication, whether the step fits.
class DryRun {
 public:
  DryRun();
  ~DryRun();
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  static bool active();

  /// Suspends the dry run for this scope.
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
