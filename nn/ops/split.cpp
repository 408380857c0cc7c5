#include <whorl/core/autograd.h>
#include <whorl/kernels/upsample/axis.h>
#include <whorl/nn/ops/split.h>
#include <tuple>
#include <utility>

namespace whorl::nn::split_domain {

namespace {

thread_local FetchOnce* innermost = nullptr;

}

FetchOnce::FetchOnce(Tensor x) : outer_(std::exchange(innermost, this)), x_(std::move(x)) {}

FetchOnce::~FetchOnce() { innermost = outer_; }

HaloExchange::HaloExchange(Tensor x, Index result_rows, const std::function<Range(Range)>& reads)
    : x_(std::move(x)), result_(x_.partition()->with_rows(result_rows)) {
  for (int rank = 0; rank < result_->ranks->shard().count; ++rank) wanted_.push_back(reads(result_->part_of(rank)));
}

Index HaloExchange::repeated_rows() const {
  const int rank = result_->ranks->shard().index;
  return rank > 0 ? std::clamp<Index>(wanted_[rank - 1].end() - rows().first, 0, rows().count) : 0;
}

Index HaloExchange::all_rows() const {
  Index count = 0;
  for (const Range& range : wanted_) count += range.count;
  return count;
}

Tensor HaloExchange::fetch(Boundary boundary) const {
  const dist::Halo halo(*x_.partition(), wanted_, boundary);
  Tensor own = x_.with_partition(nullptr);
  if (halo.changes_nothing()) return own;
  FetchOnce* const once = innermost != nullptr && innermost->x_.partition() == x_.partition() &&
                                  innermost->x_.data() == x_.data() && x_.requires_gradient() && x_.size() > 0
                              ? innermost
                              : nullptr;
  if (once != nullptr && once->wanted_ == wanted_ && once->boundary_ == boundary) return once->fetched_;
  Tensor fetched = own.sibling(halo.wanted_shape(own.shape()));
  halo.gather(own, fetched);
  fetched =
      record_by_sample(fetched, {own}, [halo, dx = Gradient(own)](const Tensor& dy) { halo.fold(dy, dx.output()); });
  if (once != nullptr)
    std::tie(once->wanted_, once->boundary_, once->fetched_) = std::tuple(wanted_, boundary, fetched);
  return fetched;
}

Range rows_to_upsample(const Tensor& x, kernels::upsample::Method method, Index factor, Range upsampled) {
  const Index rows = x.partition()->rows;
  const kernels::upsample::Axis axis = make_axis(method, rows, rows * factor);
  Index first = rows;
  Index last = 0;
  axis.sources(upsampled.first, [&](Index input, float /*weight*/) { first = std::min(first, input); });
  axis.sources(upsampled.end() - 1, [&](Index input, float /*weight*/) { last = input; });
  return {.first = first, .count = last + 1 - first};
}

kernels::upsample::Cutout cutout_of(const Tensor& x, Index factor, Range fetched, Range upsampled) {
  const Partition& partition = *x.partition();
  return {.axis = partition.axis,
          .inputs = partition.rows,
          .outputs = partition.rows * factor,
          .first_input = fetched.first,
          .held_outputs = upsampled};
}

}  // namespace whorl::nn::split_domain
