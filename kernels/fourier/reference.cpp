#include <whorl/kernels/fourier/op.h>

namespace whorl::kernels::fourier {
namespace {

// A matrix has a few thousand entries, so the CPU needs no other loop.
template <class T>
void fill_basis(const Basis& args, const Context& /*context*/) {
  for (Index i = 0; i < args.matrix.size(); ++i) args.matrix.as<T>()[i] = args.entry<T>(i);
}

const Register reference_row(reference(fill_basis<double>));
const Register<Basis> cpu_row({.name = "plain", .run = fill_basis<float>});

}  // namespace
}  // namespace whorl::kernels::fourier
