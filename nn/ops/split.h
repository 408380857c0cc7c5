// Ops on a field that ranks share. Each rank fetches the rows that its part of the result reads, and runs the ordinary
// op on them. Backward sends those rows' gradients home.
#pragma once

#include <whorl/dist/parallel/halo.h>
#include <whorl/kernels/upsample/op.h>
#include <whorl/nn/ops/convolve.h>

namespace whorl::nn::split {

class Reading {
 public:
  /// `reads` gives the rows of x that some rows of the result read.
  Reading(Tensor x, Index result_rows, const std::function<Range(Range)>& reads);

  int axis() const { return result_->axis; }
  Range result_rows() const { return result_->mine(); }
  Range rows() const { return wanted_[result_->ranks->shard().index]; }
  /// How many of those a rank before this one reads too, and how many all ranks read.
  Index repeated_rows() const;
  Index all_rows() const;

  /// The rows, as an ordinary tensor.
  Tensor fetch(Boundary boundary = Boundary::zero) const;
  /// An ordinary tensor, as this rank's part of the result.
  Tensor place(const Tensor& y) const { return y.with_partition(result_); }

 private:
  Tensor x_;
  std::shared_ptr<const Partition> result_;
  std::vector<Range> wanted_;
};

/// While one lives, ops on this thread that read the same rows of x share one copy of them.
class FetchOnce {
 public:
  explicit FetchOnce(Tensor x);
  ~FetchOnce();
  FetchOnce(const FetchOnce&) = delete;
  FetchOnce& operator=(const FetchOnce&) = delete;

 private:
  friend class Reading;

  FetchOnce* outer_;
  Tensor x_;
  std::vector<Range> wanted_;
  Boundary boundary_ = Boundary::zero;
  Tensor fetched_;
};

/// The rows of x that some rows of its up-sampled form read.
Range rows_to_upsample(const Tensor& x, kernels::upsample::Method method, Index factor, Range upsampled);
kernels::upsample::Cutout cutout_of(const Tensor& x, Index factor, Range fetched, Range upsampled);

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry);
Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry);
/// For sources that a fused kernel can take.
Measured convolve(std::vector<Source> sources, const Convolution& convolution);
/// For a stage that pools whole windows.
Tensor prepare(const Measured& x, Prologue before);

}  // namespace whorl::nn::split
