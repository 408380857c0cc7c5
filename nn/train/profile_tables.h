// The tables of profile.txt.
#pragma once

#include <whorl/core/profile.h>

#include <array>
#include <map>

namespace whorl::nn {

/// Breaks the mean step's time down by activity, layer and op. The first step also allocates memory, so it counts only
/// if there is no other.
class ProfileTables {
 public:
  void add_rank(const std::vector<Profile::Entry>& entries);
  std::string text() const;

 private:
  struct Activity {
    double sum = 0;
    double most = 0;
    int slowest_rank = 0;
  };
  struct Layer {
    std::string name;
    double forward = 0;
    double backward = 0;
  };
  struct Op {
    double calls = 0;
    double seconds = 0;
  };

  void add_kernel(const Profile::Entry& entry, double share);

  // Each is a sum over the ranks of their means over the steps.
  std::map<Work, Activity> activities_;
  std::vector<Layer> layers_;  // in the order of their first use
  std::map<std::pair<std::string, std::string>, Op> ops_;
  double records_ = 0;  // not a mean over the steps
  int ranks_ = 0;
  Index first_step_ = 0;
  Index last_step_ = 0;
};

}  // namespace whorl::nn
