// The actor and the critic of Relexi (Kurz, Offenhaeuser and Beck, 2023).
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::rl {

/// The sizes of a solver's mesh that the networks depend on.
struct Mesh {
  Index elements = 64;
  Index points = 6;  ///< The points along each edge of an element: an even number, at least 4.

  /// Returns the shape of a batch of states. Each element is a sample, with u, v and w as its channels.
  Shape shape_of(Index states) const { return Shape::of(states * elements, cube(3, points), 3); }
  Index state_size() const { return shape_of(1).size(); }

  /// Converts a state from the solver's layout (variable, i, j, k, element) to (element, i, j, k, variable).
  std::vector<float> reordered(const float* state) const;
};

/// The policy network. It returns the mean action for each element, between 0 and 1.
class Actor : public nn::Sequential {
 public:
  /// Before any learning, its actions stand for constants near `initial_cs`.
  explicit Actor(Index points, double initial_cs = 0.25);
};

/// The value network. It returns one value for each state.
class Critic : public nn::Sequential {
 public:
  explicit Critic(const Mesh& mesh);
};

/// Returns whether no value's magnitude exceeds `distance`. NaN fails the test.
bool are_within(std::span<const float> values, float distance);

/// Returns the Smagorinsky constant that an action stands for.
double constant_of(float action);

}  // namespace whorl::rl
