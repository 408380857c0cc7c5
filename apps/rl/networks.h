// The actor and the critic of Relexi (Kurz, Offenhaeuser and Beck, 2023).
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::rl {

/// A solver's mesh, as far as the networks see it.
struct Mesh {
  Index elements = 64;
  Index points = 6;  ///< Along each edge of an element. An even number, from 4 on.

  /// Each element is a sample, with u, v and w as its channels.
  Shape shape_of(Index states) const { return Shape::of(states * elements, cube(3, points), 3); }
  Index state_size() const { return shape_of(1).size(); }

  /// From a solver's order, which is variable, i, j, k, element.
  std::vector<float> reordered(const float* state) const;
};

/// Gives each element the mean of its action, between 0 and 1.
class Actor : public nn::Sequential {
 public:
  explicit Actor(Index points);
};

/// Gives each state its value.
class Critic : public nn::Sequential {
 public:
  explicit Critic(const Mesh& mesh);
};

/// Of zero. NaN is not.
bool are_within(std::span<const float> values, float distance);

/// The Smagorinsky constant for which an action stands.
double constant_of(float action);

}  // namespace whorl::rl
