// Encodes and decodes one block of an archive. A block is one box of some successive samples, its frames, and is
// independent of all other blocks.
#pragma once

#include <whorl/codec/learned/latent_coder.h>
#include <whorl/codec/multiscale/plan.h>
#include <whorl/codec/values/bound_check.h>

namespace whorl::codec {

/// Each frame's stored values, channels last.
using Frames = std::vector<std::vector<io::StoredValue>>;

struct Block {
  io::Box box;
  std::vector<io::StoredType> types;  ///< The type of each channel.
  Frames frames;
  std::vector<float> latents;  ///< The model's latent of each frame, one after another. Empty without a model.
};

/// How a block's values are coded.
enum class Method : std::uint8_t {
  multiscale,       ///< Without the model.
  latent,           ///< The model's output is the result. This keeps no bound.
  latent_and_rest,  ///< The multiscale code holds what the model's output misses.
};

/// What is asked of a block.
struct Request {
  Goal goal = Goal::largest_error;
  /// For each frame and channel, in physical units: the error bound, or half of the quantisation step.
  std::vector<double> tolerances;
  /// The encoder takes the best of these. For a mean error, that weighs the bytes against the error.
  std::vector<Method> methods{Method::multiscale};
  /// If the first method's `CodedBlock::cost` is close to this, the others are not tried.
  double expected_cost = 0;
  double latent_step = 0;  ///< The quantisation step of the latent.
};

struct CodedBlock {
  std::string bytes;
  Method method = Method::multiscale;
  Precision precision = Precision::float32;  ///< The decoded values keep their bounds when they are rounded to this.
  double cost = 0;  ///< The bits for each value, plus the bits that a mean error is worth at its step.
  std::vector<double> squared_errors;  ///< For a mean error: their sum for each frame and channel.
};

/// `model` may be null if no method needs it.
CodedBlock encode_block(const Block& block, const Request& request, const LatentCoder* model);

/// Verifies the bytes' CRC before decoding, and the values' hash afterwards. `source` names the block in errors.
Frames decode_block(std::string_view bytes, const io::Box& box, Index frames, std::span<const io::StoredType> types,
                    const LatentCoder* model, const std::string& source);

}  // namespace whorl::codec
