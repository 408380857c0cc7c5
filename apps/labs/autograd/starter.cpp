// Lab 1: autograd. Read handout.md, fill in the TODOs, and run `./run lab autograd`.
#include "lab.h"

#include <unordered_set>

namespace whorl::labs::autograd {
namespace {

void accumulate(const Variable& x, const Tensor& part) {
  // TODO (step 2): this is right only for a variable that is used once.
  x->gradient = part;
}

}  // namespace

Variable add(const Variable& a, const Variable& b) {
  return node(nn::add(a->value, b->value), {a, b}, [a, b](const Tensor& dy) {
    accumulate(a, dy);
    accumulate(b, dy);
  });
}

Variable multiply(const Variable& a, const Variable& b) {
  return node(nn::multiply(a->value, b->value), {a, b}, [a, b](const Tensor& dy) {
    // TODO (step 1)
  });
}

Variable matmul(const Variable& a, const Variable& b) {
  return node(nn::matmul(a->value, b->value), {a, b}, [a, b](const Tensor& dy) {
    // TODO (step 1)
  });
}

Variable tanh(const Variable& x) {
  const Tensor y = nn::tanh(x->value);
  return node(y, {x}, [x, y](const Tensor& dy) {
    // TODO (step 1)
  });
}

Variable mean(const Variable& x) {
  const auto count = static_cast<double>(x->value.size());
  return node(filled({}, number(nn::sum(x->value)) / count), {x}, [x, count](const Tensor& dy) {
    // TODO (step 1)
  });
}

void backward(const Variable& loss) {
  loss->gradient = filled({}, 1);
  // TODO (steps 3 and 4): call each node's pass_back once, when its gradient is complete.
}

}  // namespace whorl::labs::autograd
