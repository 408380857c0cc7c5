// Reverse-mode differentiation of matrix expressions.
#include "lab.h"

#include <unordered_set>

namespace whorl::labs::autograd {
namespace {

/// Never in place: the first contribution may be another node's gradient too.
void accumulate(const Variable& x, const Tensor& part) {
  x->gradient = x->gradient.defined() ? nn::add(x->gradient, part) : part;
}

/// Appends the nodes behind `x`, each once and after its inputs.
void list_nodes(Node& x, std::unordered_set<Node*>& seen, std::vector<Node*>& order) {
  if (!seen.insert(&x).second) return;
  for (const Variable& input : x.inputs) list_nodes(*input, seen, order);
  order.push_back(&x);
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
    accumulate(a, nn::multiply(dy, b->value));
    accumulate(b, nn::multiply(dy, a->value));
  });
}

Variable matmul(const Variable& a, const Variable& b) {
  return node(nn::matmul(a->value, b->value), {a, b}, [a, b](const Tensor& dy) {
    accumulate(a, nn::matmul(dy, transposed(b->value)));
    accumulate(b, nn::matmul(transposed(a->value), dy));
  });
}

Variable tanh(const Variable& x) {
  const Tensor y = nn::tanh(x->value);
  return node(y, {x}, [x, y](const Tensor& dy) {
    accumulate(x, nn::add(dy, nn::scale(nn::multiply(dy, nn::multiply(y, y)), -1)));
  });
}

Variable mean(const Variable& x) {
  const auto count = static_cast<double>(x->value.size());
  return node(filled({}, number(nn::sum(x->value)) / count), {x},
              [x, count](const Tensor& dy) { accumulate(x, filled(x->value.shape(), number(dy) / count)); });
}

void backward(const Variable& loss) {
  loss->gradient = filled({}, 1);
  std::unordered_set<Node*> seen;
  std::vector<Node*> order;
  list_nodes(*loss, seen, order);
  for (; !order.empty(); order.pop_back()) {
    Node& x = *order.back();
    if (x.inputs.empty()) continue;
    x.pass_back(x.gradient);
    x.gradient = {};
  }
}

}  // namespace whorl::labs::autograd
