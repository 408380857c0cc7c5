#include <whorl/codec/archive/block.h>
#include <whorl/codec/entropy/block_record.h>
#include <whorl/codec/values/channel_coder.h>
#include <whorl/core/check.h>
#include <whorl/io/support/checksum.h>

#include <cfenv>

namespace whorl::codec {
namespace {

/// The code depends on every rounding, so a program's own rounding mode or its flushing of subnormals must not apply.
class DefaultRounding {
 public:
  DefaultRounding() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultRounding() { std::fesetenv(&callers_); }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;

 private:
  std::fenv_t callers_{};
};

/// Each channel's estimate of its cells, or empty vectors.
using Estimates = std::vector<std::vector<double>>;

GridIndex grid_size(const io::Box& box, Index frames) { return {frames, box.size[0], box.size[1], box.size[2]}; }

template <class Coder>
Method code_method(Coder& coder, Method method) {
  if (!coder.code_bit(method != Method::multiscale)) return Method::multiscale;
  return coder.code_bit(method == Method::latent) ? Method::latent : Method::latent_and_rest;
}

class BlockEncoder {
 public:
  BlockEncoder(const Block& block, const Request& request, const LatentCoder* model)
      : block_(block), request_(request), model_(model), size_(grid_size(block.box, std::ssize(block.frames))) {
    const std::size_t count = block.types.size();
    // For a mean error, the type of /fields must add next to nothing.
    std::vector<double> room(count, INFINITY);
    for (std::size_t i = 0; i < request.tolerances.size(); ++i)
      room[i % count] = std::min(room[i % count], request.tolerances[i] / (request.goal == Goal::mean_error ? 256 : 1));
    for (const std::vector<io::StoredValue>& frame : block.frames)
      precision_ = std::max(precision_, precision_for(frame, block.types, room));
    for (std::size_t c = 0; c < count; ++c) {
      std::vector<double> tolerances;
      for (std::size_t i = c; i < request.tolerances.size(); i += count) tolerances.push_back(request.tolerances[i]);
      channels_.push_back(Channel::of(values_of(c), block.types[c], size_, request.goal, tolerances, precision_));
    }
  }

  CodedBlock encode(Method method) {
    RangeEncoder coder;
    code_method(coder, method);
    Estimates estimates(channels_.size());
    if (method != Method::multiscale)
      estimates = model_->code(coder, block_.box, size_[time_axis], block_.latents, request_.latent_step);

    std::vector<Field> fields;
    for (std::size_t c = 0; c < channels_.size() && method != Method::latent; ++c) {
      if (!channels_[c].is_all_special()) fields.push_back(field_of(channels_[c], estimates[c]));
    }
    std::optional<PyramidCoder<RangeEncoder>> pyramid;
    if (coder.code_bit(!fields.empty())) pyramid.emplace(coder, size_, plan_for(fields, request_.goal), request_.goal);

    CodedBlock coded{.method = method, .precision = precision_};
    ChannelCoder channel_coder(coder, size_, pyramid ? &*pyramid : nullptr);
    io::Checksum hash;
    auto field = fields.begin();
    for (std::size_t c = 0; c < channels_.size(); ++c) {
      const bool has_field = pyramid && !channels_[c].is_all_special();
      const std::vector<io::StoredValue> restored =
          channel_coder.code(channels_[c], estimates[c], has_field ? std::move(*field++) : Field());
      hash.add(std::as_bytes(std::span(restored)));
      if (request_.goal == Goal::mean_error) add_errors(c, restored, coded.squared_errors);
    }
    const std::string code = coder.finish();
    coded.bytes = BlockRecord{.hash = hash.value(), .code = code}.to_bytes();
    coded.cost = bits_of(coded) / static_cast<double>(cells_of(size_) * std::ssize(channels_));
    return coded;
  }

 private:
  double bits_of(const CodedBlock& coded) const {
    constexpr double bits_for_squared_tolerance = 1.2;
    double bits = 8 * static_cast<double>(coded.bytes.size());
    for (std::size_t i = 0; i < coded.squared_errors.size(); ++i) {
      if (coded.squared_errors[i] > 0)
        bits += bits_for_squared_tolerance * coded.squared_errors[i] / request_.tolerances[i] / request_.tolerances[i];
    }
    return bits;
  }

  std::vector<io::StoredValue> values_of(std::size_t channel) const {
    std::vector<io::StoredValue> values(cells_of(size_));
    auto value = values.begin();
    for (const std::vector<io::StoredValue>& frame : block_.frames) {
      for (std::size_t i = channel; i < frame.size(); i += block_.types.size()) *value++ = frame[i];
    }
    return values;
  }

  void add_errors(std::size_t c, std::span<const io::StoredValue> restored, std::vector<double>& sums) const {
    sums.resize(request_.tolerances.size());
    const Channel& channel = channels_[c];
    if (channel.is_all_special()) return;
    const NumberLine line = channel.line();
    const Index width = size_[row_axis];
    Index first = 0;
    for_each_row(size_, [&](const GridIndex& row) {
      const float* const holes = channel.special.holes.empty() ? nullptr : channel.special.holes.at(row);
      double sum = 0;
      for (Index x = 0; x < width; ++x) {
        const double error = line.distance(restored[first + x], channel.values[first + x]) * channel.type.scale;
        if (holes == nullptr || holes[x] == 0) sum += error * error;
      }
      sums[row[time_axis] * channels_.size() + c] += sum;
      first += width;
    });
  }

  const Block& block_;
  const Request& request_;
  const LatentCoder* model_;
  GridIndex size_;
  Precision precision_ = Precision::float32;
  std::vector<Channel> channels_;
};

}  // namespace

CodedBlock encode_block(const Block& block, const Request& request, const LatentCoder* model) {
  const DefaultRounding rounding;
  BlockEncoder encoder(block, request, model);
  CodedBlock best = encoder.encode(request.methods.front());
  if (best.cost > 0.7 * request.expected_cost && best.cost < 1.2 * request.expected_cost) return best;
  for (const Method method : std::span(request.methods).subspan(1)) {
    CodedBlock other = encoder.encode(method);
    if (other.cost < best.cost) best = std::move(other);
  }
  return best;
}

Frames decode_block(std::string_view bytes, const io::Box& box, Index frames, std::span<const io::StoredType> types,
                    const LatentCoder* model, const std::string& source) {
  const DefaultRounding rounding;
  const BlockRecord record = BlockRecord::read(bytes, source);
  const GridIndex size = grid_size(box, frames);
  RangeDecoder coder(record.code);
  Estimates estimates(types.size());
  if (code_method(coder, {}) != Method::multiscale) {
    require(model != nullptr, "{} is damaged: it asks for a model, and its archive names none.", source);
    estimates = model->code(coder, box, frames);
  }
  std::optional<PyramidCoder<RangeDecoder>> pyramid;
  if (coder.code_bit(false)) pyramid.emplace(coder, size);

  ChannelCoder channel_coder(coder, size, pyramid ? &*pyramid : nullptr);
  io::Checksum hash;
  Frames decoded(frames);
  for (std::size_t c = 0; c < types.size(); ++c) {
    Channel channel{.type = types[c], .size = size};
    const std::vector<io::StoredValue> restored = channel_coder.code(channel, estimates[c], {});
    hash.add(std::as_bytes(std::span(restored)));
    auto value = restored.begin();
    for (std::vector<io::StoredValue>& frame : decoded) {
      frame.resize(volume(box.size) * types.size());
      for (std::size_t i = c; i < frame.size(); i += types.size()) frame[i] = *value++;
    }
  }
  record.require_hash(hash.value(), source);
  return decoded;
}

}  // namespace whorl::codec
