// Ops on a field that is split between ranks along one axis (domain decomposition). A row is one index along that axis.
// Each rank fetches the rows that its part of the result reads, halo included, and runs the ordinary op on them.
// The backward pass returns the halo's gradients to the ranks that own those rows.
#pragma once

#include <whorl/dist/parallel/halo.h>
#include <whorl/kernels/upsample/op.h>
#include <whorl/nn/ops/convolve.h>

namespace whorl::nn::split_domain {

/// The halo exchange for one op: which rows of its input each rank needs.
class HaloExchange {
 public:
  /// `reads` maps a range of the result's rows to the rows of x that they depend on.
  HaloExchange(Tensor x, Index result_rows, const std::function<Range(Range)>& reads);

  int axis() const { return result_->axis; }
  /// Returns this rank's rows of the result.
  Range result_rows() const { return result_->mine(); }
  /// Returns the rows of x that this rank needs.
  Range rows() const { return wanted_[result_->ranks->shard().index]; }
  /// Returns how many of this rank's `rows` the previous rank needs too.
  Index repeated_rows() const;
  /// Returns the sum of all ranks' counts of `rows`.
  Index all_rows() const;

  /// Exchanges halos, and returns this rank's `rows` as a tensor that is not split.
  Tensor fetch(Boundary boundary = Boundary::zero) const;
  /// Marks y as this rank's part of the split result.
  Tensor place(const Tensor& y) const { return y.with_partition(result_); }

 private:
  Tensor x_;
  std::shared_ptr<const Partition> result_;
  std::vector<Range> wanted_;
};

/// For this scope, the calling thread's ops that need the same rows of x share one halo exchange.
class FetchOnce {
 public:
  explicit FetchOnce(Tensor x);
  ~FetchOnce();
  FetchOnce(const FetchOnce&) = delete;
  FetchOnce& operator=(const FetchOnce&) = delete;

 private:
  friend class HaloExchange;

  FetchOnce* outer_;
  Tensor x_;
  std::vector<Range> wanted_;
  Boundary boundary_ = Boundary::zero;
  Tensor fetched_;
};

/// Returns the rows of x that the rows `upsampled` of the up-sampled field depend on.
Range rows_to_upsample(const Tensor& x, kernels::upsample::Method method, Index factor, Range upsampled);
/// Returns where the fetched and the up-sampled rows lie in their whole fields, as the kernels need to know.
kernels::upsample::Cutout cutout_of(const Tensor& x, Index factor, Range fetched, Range upsampled);

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry);
Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry);
/// The sources' prologues must be ones that the fused kernels support.
TensorWithStats convolve(std::vector<Source> sources, const Convolution& convolution);
/// The prologue must be a max pooling whose windows cover the field exactly.
Tensor prepare(const TensorWithStats& x, Prologue prologue);

}  // namespace whorl::nn::split_domain
