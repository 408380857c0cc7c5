#include <whorl/core/check.h>
#include <whorl/dist/parallel/halo.h>
#include <whorl/kernels/layout/op.h>
#include <whorl/kernels/pad/axis.h>

namespace whorl {

std::shared_ptr<const Partition> Partition::with_rows(Index count) const {
  require(count >= ranks->shard().count,
          "{} {} is too many: one of the model's fields is only {} cells long. Split less, or take larger "
          "samples.",
          "split-domain"_option, ranks->shard().count, count);
  return std::make_shared<Partition>(Partition{.ranks = ranks, .axis = axis, .rows = count});
}

namespace dist {

void copy_rows(int axis, const View& from, Range rows, const Output& to, Index first) {
  // Treat all axes that are stored faster than `axis` as channels, so that one kernel serves every axis.
  Index row = from.shape.c;
  for (int faster = axis + 1; faster < 3; ++faster) row *= from.shape.space()[faster];
  const auto flattened = [&](View view) {
    const Index channels = view.shape.space()[axis] * row;
    view.shape = {.w = view.size() / channels, .c = channels};
    return view;
  };
  kernels::run(kernels::layout::CopyChannels{.count = rows.count * row,
                                             .from = flattened(from),
                                             .from_channel = rows.first * row,
                                             .to = {flattened(to), to.accumulate},
                                             .to_channel = first * row});
}

Halo::Halo(Partition partition, const std::vector<Range>& wanted, Boundary boundary)
    : partition_(std::move(partition)), wanted_rows_(wanted[partition_.ranks->shard().index].count) {
  const Shard me = partition_.ranks->shard();
  std::vector<int> owners;
  for (int rank = 0; rank < me.count; ++rank) owners.resize(partition_.part_of(rank).end(), rank);

  const kernels::pad::Axis padded{.inputs = partition_.rows, .before = 0, .boundary = boundary};
  for (int reader = 0; reader < me.count; ++reader) {
    changes_nothing_ = changes_nothing_ && wanted[reader] == partition_.part_of(reader);
    for (Index position = 0; position < wanted[reader].count; ++position) {
      const Index source = padded.source(wanted[reader].first + position);
      if (source < 0 || (reader != me.index && owners[source] != me.index)) continue;
      const Run row{.from_rank = owners[source],
                    .to_rank = reader,
                    .from = {.first = source - partition_.part_of(owners[source]).first, .count = 1},
                    .to_first = position};
      const auto leads_to_row = [&](const Run& run) {
        return run.from_rank == row.from_rank && run.to_rank == reader && run.from.end() == row.from.first &&
               run.to_first + run.from.count == position;
      };
      if (!runs_.empty() && leads_to_row(runs_.back())) {
        ++runs_.back().from.count;
      } else {
        runs_.push_back(row);
      }
    }
  }
}

void Halo::gather(const View& own, const Output& wanted) const {
  Index filled = 0;
  for (const Run& run : runs_) filled += run.to_rank == partition_.ranks->shard().index ? run.from.count : 0;
  move(runs_, own, wanted, filled == wanted_rows_);
}

void Halo::fold(const View& wanted, const Output& own) const {
  std::vector<Run> reversed;
  reversed.reserve(runs_.size());
  for (const Run& run : runs_) {
    reversed.push_back({.from_rank = run.to_rank,
                        .to_rank = run.from_rank,
                        .from = {.first = run.to_first, .count = run.from.count},
                        .to_first = run.from.first});
  }
  move(reversed, wanted, own, /*writes_each_row_once=*/false);
}

void Halo::move(const std::vector<Run>& runs, const View& from, const Output& to, bool writes_each_row_once) const {
  const int me = partition_.ranks->shard().index;
  const int axis = partition_.axis;
  std::vector<Tensor> buffers(runs.size());
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    if (run.from_rank == run.to_rank) continue;
    buffers[i] = Tensor::empty(with_rows(from.shape, axis, run.from.count), from.device, from.dtype);
    if (run.from_rank == me) {
      copy_rows(axis, from, run.from, buffers[i], 0);
      sends.push_back({.values = buffers[i], .rank = run.to_rank});
    } else {
      receives.push_back({.values = buffers[i], .rank = run.from_rank});
    }
  }
  if (from.size() > 0) partition_.ranks->exchange(sends, receives);

  if (!writes_each_row_once && !to.accumulate) zero(to);
  const Output into{to, to.accumulate || !writes_each_row_once};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    if (run.to_rank != me) continue;
    const bool arrived = buffers[i].defined();
    copy_rows(axis, arrived ? buffers[i].view() : from, arrived ? Range{.count = run.from.count} : run.from, into,
              run.to_first);
  }
}

}  // namespace dist
}  // namespace whorl
