#include <whorl/codec/archive/encoding_pass.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/nn/infer/errors.h>

#include <cstring>

namespace whorl::codec {
namespace {

/// At this ratio of their steps, the latent and the multiscale code give a byte for the same error.
constexpr double latent_step_ratio = 1.3;

/// The squared errors of the cells that have been encoded.
class ErrorTally {
 public:
  ErrorTally(std::span<const SampleMoments> moments, Index channels) : moments_(moments), channels_(channels) {}

  /// `share` is that of the block's box in a sample.
  void add(Range samples, double share, std::span<const double> squared_errors) {
    for (Index frame = 0; frame < samples.count; ++frame) {
      Sample& sample = samples_[samples.first + frame];
      sample.share += share;
      sample.squared.resize(channels_);
      for (Index c = 0; c < channels_; ++c) sample.squared[c] += squared_errors[frame * channels_ + c];
    }
  }

  /// Returns the VRMSE, unless that hides something. It leaves out nearly constant samples, is lowered by channels that
  /// are exact, and hardly shows one sample that is lost. So the errors over the `spreads` count too.
  double vrmse(std::span<const double> spreads) const {
    constexpr double worst_over_mean = 8;
    nn::ErrorTable table(channels_);
    double total = 0;
    double count = 0;
    double worst = 0;
    for (const auto& [number, sample] : samples_) {
      std::vector<nn::ErrorSums> sums(channels_);
      for (Index c = 0; c < channels_; ++c) {
        sums[c] = {.truth = moments_[number * channels_ + c].all, .squared = sample.squared[c] / sample.share};
        if (sums[c].squared == 0) continue;
        const double error = std::sqrt(sums[c].squared / sums[c].truth.count) / spreads[number * channels_ + c];
        total += error;
        count += 1;
        worst = std::max(worst, error);
      }
      table.add(nn::SampleErrors(std::move(sums)));
    }
    return count > 0 ? std::fmax(table.gather().front().overall.vrmse, std::max(total / count, worst / worst_over_mean))
                     : 0;
  }

 private:
  struct Sample {
    double share = 0;
    std::vector<double> squared;
  };

  std::span<const SampleMoments> moments_;
  Index channels_;
  std::map<Index, Sample> samples_;
};

/// Returns the standard deviation that each sample's step is a multiple of. A constant sample is coded as finely as the
/// least varying one of its channel.
std::vector<double> spreads_of(std::span<const SampleMoments> moments, const io::Dataset& data) {
  const std::size_t channels = data.channels().size();
  std::vector<double> spreads(moments.size());
  std::vector<double> least(channels);
  for (std::size_t i = 0; i < moments.size(); ++i) {
    const auto& [all, inner] = moments[i];
    require(std::isfinite(all.m2), "{} in {} has values too large to square, so it has no VRMSE. Give {} instead.",
            data.channels()[i % channels], data.file_of(i / channels), "max-error"_option);
    if (all.m2 == 0) continue;
    // A spike, or a mark such as -9999, must not make the other values count for nothing.
    spreads[i] = inner.m2 > 0 && 4 * inner.std() < all.std() ? inner.std() : all.std();
    if (least[i % channels] == 0 || spreads[i] < least[i % channels]) least[i % channels] = spreads[i];
  }
  for (std::size_t i = 0; i < spreads.size(); ++i) spreads[i] = std::max(spreads[i], least[i % channels]);
  return spreads;
}

/// Returns the tolerance that stands for all those of a block, in the units that the model sees.
double normalized_tolerance(std::span<const double> tolerances, const io::Normalization& normalization) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < tolerances.size(); ++i) {
    if (tolerances[i] == 0) continue;
    sum += std::log(tolerances[i] /
                    (normalization.scale.empty() ? 1 : normalization.scale[i % normalization.scale.size()]));
    count += 1;
  }
  return count > 0 ? std::exp(sum / count) : 0;
}

/// What goes with a block's bytes and errors from a rank to the root.
struct Envelope {
  std::size_t bytes;
  std::size_t errors;
  Method method;
  Precision precision;
  double cost;
};

void pack(const CodedBlock& block, std::string& message) {
  const Envelope envelope{.bytes = block.bytes.size(),
                          .errors = block.squared_errors.size(),
                          .method = block.method,
                          .precision = block.precision,
                          .cost = block.cost};
  message.append(reinterpret_cast<const char*>(&envelope), sizeof envelope).append(block.bytes);
  message.append(reinterpret_cast<const char*>(block.squared_errors.data()), envelope.errors * sizeof(double));
}

CodedBlock unpack(std::string_view& message) {
  const auto take = [&](void* to, std::size_t bytes) {
    message.remove_prefix(message.copy(static_cast<char*>(to), bytes));
  };
  Envelope envelope{};
  take(&envelope, sizeof envelope);
  CodedBlock block{.bytes = std::string(envelope.bytes, '\0'),
                   .method = envelope.method,
                   .precision = envelope.precision,
                   .cost = envelope.cost,
                   .squared_errors = std::vector<double>(envelope.errors)};
  take(block.bytes.data(), envelope.bytes);
  take(block.squared_errors.data(), envelope.errors * sizeof(double));
  return block;
}

}  // namespace

BlockEncoding::BlockEncoding(const CodedWriter& writer, const io::Dataset& data)
    : writer_(writer),
      data_(data),
      moments_(writer.target.bounds.empty() ? moments_of_samples(data, writer.group) : std::vector<SampleMoments>()),
      spreads_(writer.group.agree_on([&] { return spreads_of(moments_, data); })),
      reader_(writer.group.agree_on([&] { return BlockReader(data, writer.model, writer.tile, spreads_); })) {
  if (writer.model != nullptr) latent_coder_.emplace(*writer.model);
}

double BlockEncoding::models_own_step() const {
  const double spread = normalized_tolerance(spreads_, writer_.model->normalization);
  return spread > 0 && latent_coder_ ? latent_coder_->usual_step() / latent_step_ratio / spread : 1;
}

Request BlockEncoding::request_for(Index number, const Setting& setting) const {
  const std::vector<double>& bounds = writer_.target.bounds;
  Request request{.goal = bounds.empty() ? Goal::mean_error : Goal::largest_error,
                  .methods = setting.methods,
                  .expected_cost = setting.expected_cost};
  const Index channels = std::ssize(data_.channels());
  const Range samples = reader_.grid().samples_of(number);
  for (Index i = samples.first * channels; i < samples.end() * channels; ++i)
    request.tolerances.push_back(bounds.empty() ? setting.step * spreads_[i] / 2 : bounds[i % channels]);
  if (latent_coder_) {
    // Far below the steps that the model was trained on, a finer latent restores no more.
    const double usual = latent_coder_->usual_step();
    const double least = setting.methods.front() == Method::latent ? usual / 8 : usual * (bounds.empty() ? 0.5 : 1);
    request.latent_step =
        std::max(2 * latent_step_ratio * normalized_tolerance(request.tolerances, writer_.model->normalization), least);
  }
  return request;
}

// The values of a type that is wider than float64, such as long double, may miss a bound as soon as they are read.
void BlockEncoding::require_readable(const Block& block, const Request& request, Index number) const {
  const std::size_t channels = block.types.size();
  for (std::size_t c = 0; c < channels && request.goal == Goal::largest_error; ++c) {
    for (std::size_t frame = 0; frame < block.frames.size() && block.types[c].is_rounded; ++frame) {
      for (std::size_t i = c; i < block.frames[frame].size(); i += channels) {
        const double physical = block.types[c].to_physical(block.frames[frame][i]);
        require(std::isnan(physical) || reading_error_of(physical) <= request.tolerances[c],
                "{} in {} has a type that is wider than float64, and float64 cannot hold its value {} within {}. Give "
                "a larger bound, or convert the data to float64.",
                data_.channels()[c], data_.file_of(reader_.grid().samples_of(number).first + frame), physical,
                request.tolerances[c]);
      }
    }
  }
}

std::vector<CodedBlock> BlockEncoding::encode(std::span<const Index> numbers, const Setting& setting) const {
  const auto encode_one = [&](const Block& block, Index number) {
    const Request request = request_for(number, setting);
    require_readable(block, request, number);
    return encode_block(block, request, latent_coder_ ? &*latent_coder_ : nullptr);
  };
  if (setting.methods == Setting().methods)
    return on_all_threads(std::ssize(numbers),
                          [&](Index i) { return encode_one(reader_.read(numbers[i]), numbers[i]); });
  // The network uses all threads by itself, or a GPU.
  std::vector<Block> blocks = on_all_threads(std::ssize(numbers), [&](Index i) { return reader_.read(numbers[i]); });
  for (Block& block : blocks) reader_.add_latents(block, writer_.device);
  return on_all_threads(std::ssize(numbers), [&](Index i) { return encode_one(blocks[i], numbers[i]); });
}

PassResult BlockEncoding::run(const Setting& setting, Index count,
                              const std::function<void(std::string_view)>& take) const {
  const dist::Group& group = writer_.group;
  const BlockGrid& grid = reader_.grid();
  const auto number_of = [&](Index i) {
    return static_cast<Index>((static_cast<double>(i) + 0.5) * static_cast<double>(grid.size()) /
                              static_cast<double>(count));
  };
  const Index round = group.size() * grid.round(std::ssize(data_.channels()), group.max(kernels::cpu::max_workers()));
  ProgressMeter meter(take ? "Encoding" : "Trying a setting", count);
  ErrorTally tally(moments_, std::ssize(data_.channels()));
  PassResult result;
  Index taken = 0;
  double cells = 0;
  for (Index first = 0; first < count; first += round) {
    const Range part = group.shard().part_of(std::min(round, count - first));
    std::vector<Index> numbers(part.count);
    for (Index i = 0; i < part.count; ++i) numbers[i] = number_of(first + part.first + i);
    std::string mine;
    group.agree([&] {
      for (const CodedBlock& block : encode(numbers, setting)) pack(block, mine);
    });
    dist::collect(group, mine, [&](int /*rank*/, std::span<const char> received) {
      for (std::string_view rest(received.data(), received.size()); !rest.empty();) {
        const CodedBlock block = unpack(rest);
        const Index number = number_of(taken++);
        const double share =
            static_cast<double>(volume(grid.box_of(number).size)) / static_cast<double>(volume(grid.field));
        if (take) take(block.bytes);
        if (!block.squared_errors.empty()) tally.add(grid.samples_of(number), share, block.squared_errors);
        cells += share * static_cast<double>(grid.samples_of(number).count);
        result.bytes += static_cast<double>(block.bytes.size());
        result.cost += block.cost / static_cast<double>(count);
        result.uses_model |= block.method != Method::multiscale;
        result.precision = std::max(result.precision, block.precision);
      }
    });
    meter.advance(std::min(round, count - first));
  }
  group.on_root([&] {
    result.bytes *= static_cast<double>(data_.size()) / cells;
    result.vrmse = tally.vrmse(spreads_);
  });
  return group.broadcast(result);
}

}  // namespace whorl::codec
