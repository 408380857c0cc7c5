// The parts of a transformer. Each cell of a sample is a token, and its channels are that token's features.
#pragma once

#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// Returns the softmax over each cell's channels.
Tensor softmax(const Tensor& x);

/// Standardises each cell's channels, and then scales and shifts each channel.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon = 1e-5F);

/// Returns softmax(q k' / sqrt(width)) v for each sample and head, where a head has `width` neighbouring channels.
/// The keys and values may have other cells than the queries. Memory grows only linearly with the cells.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, Index heads = 1);

class LayerNorm : public Module {
 public:
  explicit LayerNorm(Index channels)
      : weight_(declare("weight", {.shape = {.c = channels}, .centre = 1})),
        bias_(declare("bias", {.shape = {.c = channels}})) {}
  Tensor forward(const Tensor& x) override { return layer_norm(x, weight_.value, bias_.value); }

 private:
  Variable& weight_;
  Variable& bias_;
};

/// `attention` between linear layers named "query", "key", "value" and "out". The keys have no bias, since the softmax
/// would cancel it.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(Index channels, Index heads);

  Tensor forward(const Tensor& x) override { return attend(x, x); }
  /// Cross-attention: the cells of x attend to those of `context`.
  Tensor attend(const Tensor& x, const Tensor& context);

 private:
  Index heads_;
  Linear& query_;
  Linear& key_;
  Linear& value_;
  Linear& out_;
};

}  // namespace whorl::nn
