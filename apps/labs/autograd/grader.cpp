#include <whorl/apps/labs/autograd/lab.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/nn/losses/loss.h>

#include <cmath>
#include <utility>

namespace whorl::labs::autograd {
namespace {

using Variables = std::vector<Variable>;
using Function = std::function<Variable(const Variables&)>;

Tensor matrix(Index rows, Index columns, std::uint64_t seed) {
  return noise({.w = rows, .c = columns}, seed, DType::float64);
}

std::string size_of(const Tensor& matrix) { return fmt::format("{} x {}", matrix.shape().w, matrix.shape().c); }

/// Compares an input's gradient with central differences of `loss`.
void compare(const Variable& input, char name, const std::function<double()>& loss, std::string_view hint) {
  const Tensor gradient = input->gradient;
  expect(gradient.defined(), "No gradient reached {}.", name);
  expect(gradient.shape() == input->value.shape(), "The gradient of {} is {}, but {} is {}.", name, size_of(gradient),
         name, size_of(input->value));
  const std::vector<double> found = exact_values(gradient);
  const Index columns = gradient.shape().c;
  constexpr double step = 1e-5;
  for (Index i = 0; i < gradient.size(); ++i) {
    double& value = input->value.data<double>()[i];
    const double original = value;
    value = original + step;
    const double above = loss();
    value = original - step;
    const double slope = (above - loss()) / (2 * step);
    value = original;
    expect(std::abs(found[i] - slope) <= 1e-6 * (1 + std::abs(slope)),
           "The gradient of {}[{}][{}] is {:.6g}, but moving that value a little shows a slope of {:.6g}. {}", name,
           i / columns, i % columns, found[i], slope, hint);
  }
}

Variables leaves(std::initializer_list<std::pair<Index, Index>> sizes) {
  Variables all;
  for (const auto& [rows, columns] : sizes) all.push_back(node(matrix(rows, columns, all.size())));
  return all;
}

/// One op's own `pass_back`, so that it can pass before `backward` is written.
void check_rule(const std::string& description, const Variables& inputs, const Function& op, const Tensor& expected) {
  begin_case(description);
  const Variable y = op(inputs);
  expect(y->value.shape() == expected.shape() && is_close(number(y->value), number(expected)), "Its value is wrong.");
  const Tensor dy = noise(expected.shape(), 9, DType::float64);
  y->pass_back(dy);
  const auto loss = [&] { return number(nn::sum(nn::multiply(op(inputs)->value, dy))); };
  for (std::size_t i = 0; i < inputs.size(); ++i) compare(inputs[i], static_cast<char>('a' + i), loss, "");
}

void check_graph(const std::string& description, const Variables& inputs, const Function& loss, std::string_view hint) {
  begin_case(description);
  backward(loss(inputs));
  for (std::size_t i = 0; i < inputs.size(); ++i)
    compare(inputs[i], static_cast<char>('a' + i), [&] { return number(loss(inputs)->value); }, hint);
}

const Check multiply_rule("multiply", [] {
  const Variables in = leaves({{2, 3}, {2, 3}});
  check_rule(
      "multiply(a, b)", in, [](const Variables& v) { return multiply(v[0], v[1]); },
      nn::multiply(in[0]->value, in[1]->value));
});

const Check matmul_rule("matmul", [] {
  for (const Variables& in : {leaves({{3, 3}, {3, 3}}), leaves({{2, 3}, {3, 4}})}) {
    check_rule(
        fmt::format("matmul(a, b), of {} and {}", size_of(in[0]->value), size_of(in[1]->value)), in,
        [](const Variables& v) { return matmul(v[0], v[1]); }, nn::matmul(in[0]->value, in[1]->value));
  }
});

const Check tanh_rule("tanh", [] {
  const Variables in = leaves({{2, 3}});
  check_rule("tanh(a)", in, [](const Variables& v) { return tanh(v[0]); }, nn::tanh(in[0]->value));
});

const Check mean_rule("mean", [] {
  const Variables in = leaves({{2, 3}});
  check_rule(
      "mean(a)", in, [](const Variables& v) { return mean(v[0]); }, filled({}, number(nn::sum(in[0]->value)) / 6));
});

const Check chain("chain", [] {
  check_graph(
      "mean(tanh(matmul(a, b)))", leaves({{2, 3}, {3, 4}}),
      [](const Variables& v) { return mean(tanh(matmul(v[0], v[1]))); }, "");
});

const Check reuse("reuse", [] {
  check_graph(
      "mean(multiply(a, a))", leaves({{2, 3}}), [](const Variables& v) { return mean(multiply(v[0], v[0])); },
      "A variable that is used twice gets the sum of both contributions.");
  check_graph(
      "mean(add(add(a, b), multiply(a, b)))", leaves({{2, 3}, {2, 3}}),
      [](const Variables& v) { return mean(add(add(v[0], v[1]), multiply(v[0], v[1]))); },
      "Copies of a Tensor share their values, and add gives both its inputs the same one: never add in place.");
});

const Check order("order", [] {
  begin_case("40 residual layers, x = add(x, tanh(x))");
  const Variable first = node(filled({}, 0.5));
  Variable x = first;
  std::vector<int> calls(40);
  double slope = 1;
  for (std::size_t layer = 0; layer < calls.size(); ++layer) {
    slope *= 2 - std::pow(std::tanh(number(x->value)), 2);
    x = layer % 2 == 0 ? add(x, tanh(x)) : add(tanh(x), x);
    x->pass_back = [&calls, layer, rule = x->pass_back](const Tensor& dy) {
      expect(++calls[layer] == 1,
             "Layer {} was passed back twice. Following every path would take 2^40 steps: visit each node once.",
             layer);
      rule(dy);
    };
  }
  backward(x);
  expect(first->gradient.defined(), "No gradient reached the first x.");
  expect(is_close(number(first->gradient), slope),
         "The first x has the gradient {:.6g}, not {:.6g}. Was a node passed back before all its uses had added to it?",
         number(first->gradient), slope);
});

const Check memory("memory", [] {
  begin_case("mean(tanh(multiply(a, b)))");
  const Variables in = leaves({{2, 3}, {2, 3}});
  Variable middle = tanh(multiply(in[0], in[1]));
  backward(mean(middle));
  expect(in[0]->gradient.defined(), "No gradient reached a.");
  expect(!middle->gradient.defined(),
         "tanh's result still holds its gradient after backward. Only leaves need theirs.");
  const std::weak_ptr<Node> watched = std::exchange(middle, nullptr);
  expect(watched.expired(), "tanh's node lives on when nothing uses it. Does its pass_back capture the node itself?");
});

const Check train("train", [] {
  begin_case("training a small autoencoder, beside Whorl's own autograd");
  const Tensor x = nn::matmul(matrix(32, 2, 1), matrix(2, 6, 2));
  const Tensor minus_x = nn::scale(x, -1);
  std::array weights{matrix(6, 2, 3), matrix(2, 6, 4)};
  std::array whorls = weights;
  std::vector<double> losses;
  for (int step = 1; step <= 100; ++step) {
    const std::array mine{node(weights[0]), node(weights[1])};
    const Variable error = add(matmul(tanh(matmul(node(x), mine[0])), mine[1]), node(minus_x));
    const Variable loss = mean(multiply(error, error));
    backward(loss);
    losses.push_back(number(loss->value));

    const std::array theirs{track(whorls[0]), track(whorls[1])};
    const Tensor their_loss = nn::mse(nn::matmul(nn::tanh(nn::matmul(x, theirs[0])), theirs[1]), x);
    whorl::backward(their_loss);
    expect(is_close(losses.back(), number(their_loss), 1e-5), "At step {} your loss is {:.6g}, and Whorl's is {:.6g}.",
           step, losses.back(), number(their_loss));
    for (int i = 0; i < 2; ++i) {
      expect(mine[i]->gradient.defined(), "No gradient reached the weights.");
      weights[i] = nn::add(weights[i], nn::scale(mine[i]->gradient, -0.5));
      whorls[i] = nn::add(whorls[i], nn::scale(Gradient(theirs[i]).value(), -0.5));
    }
  }
  note(
      fmt::format("In 100 steps the loss fell from {:.3g} to {:.3g}, as with Whorl's.", losses.front(), losses.back()));
});

}  // namespace
}  // namespace whorl::labs::autograd
