// Reading boxes of a model's input, wherever that input is kept.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/core/tensor.h>
#include <whorl/io/loading/conditions.h>

#include <functional>

namespace whorl::nn {

/// Returns a box of normalised fields, with 0 in masked cells. A box that reaches past an edge wraps round it.
using FieldSource = std::function<Tensor(const io::Box&)>;

// Before they wrap, these repeat the field's last cells up to a multiple of `stride`, as an autoencoder does.
FieldSource source_of(io::Dataset data, Index sample, const io::Normalization& normalization, Device device,
                      const Extent& stride = {1, 1, 1});
FieldSource source_of(Tensor fields, const Extent& stride = {1, 1, 1});

/// Returns a box of a sample's normalised values, with NaN in masked cells.
std::vector<float> read_box(const io::Dataset& data, Index sample, const io::Box& box,
                            const io::Normalization& normalization);

/// Returns a sample's parameters as a model takes them, or an undefined tensor if it has none.
Tensor parameters_of(const io::detail::Conditions& conditions, Index sample, Device device);

/// Returns a host tensor on `device`, with 0 in place of NaN. The given tensor is changed too.
Tensor as_model_input(const Tensor& on_host, Device device);

/// Returns a box of x, which may reach past the edges. No gradient flows back.
Tensor window(const Tensor& x, const io::Box& box, Boundary boundary = Boundary::periodic);

}  // namespace whorl::nn
