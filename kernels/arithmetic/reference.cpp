#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::arithmetic {
namespace {

template <class Value>
void write(const Output& y, const Value& value) {
  for (Index i = 0; i < y.size(); ++i) values(y)[i] = value(i) + (y.accumulate ? values(y)[i] : 0);
}

void combine(const Combine& args, const Context& /*context*/) {
  const auto a = values(args.a);
  const auto b = values(args.b);
  write(args.y, [&](Index i) { return args.operation == Operation::add ? a[i] + b[i] : a[i] * b[i]; });
}

void scale(const Scale& args, const Context& /*context*/) {
  write(args.y, [&](Index i) { return args.factor * values(args.x)[i]; });
}

void fill(const Fill& args, const Context& /*context*/) {
  write(args.y, [&](Index /*i*/) { return double{args.value}; });
}

const Register combine_row(reference(combine));
const Register scale_row(reference(scale));
const Register fill_row(reference(fill));

}  // namespace
}  // namespace whorl::kernels::arithmetic
