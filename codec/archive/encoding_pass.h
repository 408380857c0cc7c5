// Encodes some or all of the blocks of some data in one way, dividing them among the ranks and their threads.
#pragma once

#include <whorl/codec/archive/block_reader.h>
#include <whorl/codec/archive/coded_writer.h>
#include <whorl/codec/archive/survey.h>

namespace whorl::codec {

struct Setting {
  std::vector<Method> methods{Method::multiscale};
  double step = 0;           ///< For a VRMSE: the quantisation step, over a sample's standard deviation.
  double expected_cost = 0;  ///< As in a `Request`.
};

struct PassResult {
  double bytes = 0;  ///< Of all blocks. Like `vrmse`, this is an estimate if only some were encoded.
  double vrmse = 0;  ///< 0 for a bound, and for data that holds one value throughout.
  double cost = 0;   ///< The mean of `CodedBlock::cost`.
  bool uses_model = false;
  Precision precision = Precision::float32;
};

/// All ranks make the same calls, and get the same results.
class BlockEncoding {
 public:
  BlockEncoding(const CodedWriter& writer, const io::Dataset& data);

  const BlockReader& reader() const { return reader_; }
  bool has_model() const { return latent_coder_.has_value(); }

  /// Returns the step of a `Setting` at which the latent has the step that the model was trained around.
  double models_own_step() const;

  /// Encodes `count` blocks, spread evenly over all. On the root, `take` gets the bytes of each, in order.
  PassResult run(const Setting& setting, Index count, const std::function<void(std::string_view)>& take = {}) const;

 private:
  Request request_for(Index number, const Setting& setting) const;
  std::vector<CodedBlock> encode(std::span<const Index> numbers, const Setting& setting) const;
  void require_readable(const Block& block, const Request& request, Index number) const;

  const CodedWriter& writer_;
  const io::Dataset& data_;
  // For a VRMSE, of each sample and channel:
  std::vector<SampleMoments> moments_;
  std::vector<double> spreads_;

  BlockReader reader_;
  std::optional<LatentCoder> latent_coder_;
};

}  // namespace whorl::codec
